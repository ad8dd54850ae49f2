//! The conformance suite's statements, in each engine's own SQL.

use serde_json::{Value as Json, json};

use super::subject::Kind;

pub const DIVISION_BY_ZERO: &str = "SELECT 1 / (id - id) FROM parts";
pub const BOUND_BY_POSITION: &str =
    "SELECT ? AS echoed, id FROM parts WHERE id = ? AND ? > 1.25 AND ? AND ? = X'00FF' AND coalesce(?, 'x') = 'x'";

pub struct Sql {
    /// A billion rows or more, which start to come at once.
    pub endless_rows: &'static str,
    pub runaway: &'static str,
    /// One row of more than a megabyte.
    pub huge_row: &'static str,
    pub fails_on_a_value: &'static str,
    /// Takes a text, 2, 1.5, true, the bytes 00FF and NULL, and gives that text and 2.
    pub bound: &'static str,
    /// One row of many types, and what it must give.
    pub values: (&'static str, Json),
}

impl Sql {
    pub fn of(kind: Kind) -> Self {
        let cross = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 999)";
        match kind {
            Kind::Postgres => Self {
                endless_rows: "SELECT generate_series(1, 10000000000) AS \"RUNAWAY\"",
                runaway: "SELECT count(*) AS \"RUNAWAY\" FROM (SELECT generate_series(1, 100000000000)) g",
                huge_row: "SELECT repeat('x', 300000000)",
                fails_on_a_value: "SELECT CAST(label AS integer) FROM parts",
                bound: r"SELECT $1, id FROM parts WHERE id = $2 AND $3 > 1.25 AND $4 AND $5 = '\x00ff' AND coalesce($6, 'x') = 'x';",
                values: (
                    r#"SELECT 9223372036854775807, 1.50, 'NaN'::float8, true, '\x00ff'::bytea,
                        timestamp '2024-02-29 10:00:00.5',
                       interval '1 day 2 hours', ARRAY[ARRAY['a,"b', NULL, 'NULL']],
                       '{"b": [1.5, 0.12345678901234567890123]}'::jsonb,
                       ROW(1, 'x y', NULL), '10.0.0.0/8'::cidr, (SELECT p FROM parts p WHERE id = 1)"#,
                    json!(["9223372036854775807", "1.50", "NaN", true, {"base64": "AP8="}, "2024-02-29T10:00:00.5",
                        "P1DT2H",
                        [["a,\"b", null, "NULL"]], {"b": [1.5, "0.12345678901234567890123"]}, ["1", "x y", null],
                        "10.0.0.0/8",
                        {"id": 1, "label": "bolt"}]),
                ),
            },
            Kind::Mysql | Kind::Mariadb => Self {
                endless_rows: format!("{cross} SELECT a.i AS RUNAWAY FROM n a, n b, n c, n d").leak(),
                runaway: format!("{cross} SELECT sum(a.i + b.i + c.i + d.i) AS RUNAWAY FROM n a, n b, n c, n d").leak(),
                huge_row: "SELECT x, x, x, x, x, x FROM (SELECT repeat(label, 3500000) AS x FROM parts) t",
                fails_on_a_value: "SELECT 9223372036854775807 + id FROM parts",
                bound: BOUND_BY_POSITION,
                values: (
                    r#"SELECT 18446744073709551615, 1.50, 1e-3, x'00ff', TIMESTAMP '2024-02-29 10:00:00.5',
                        TIME '-838:00:00', "é\"😀", NULL"#,
                    json!(["18446744073709551615", "1.50", 0.001, {"base64": "AP8="}, "2024-02-29T10:00:00.5",
                        "-838:00:00", "é\"😀", null]),
                ),
            },
            Kind::Clickhouse => Self {
                endless_rows: "SELECT number AS RUNAWAY FROM system.numbers",
                runaway: "SELECT count() AS RUNAWAY FROM system.numbers",
                huge_row: "SELECT arrayStringConcat(arrayMap(x -> 'xxxxxxxxxx', range(5000000)))",
                fails_on_a_value: "SELECT toInt32(label) FROM parts",
                bound: "SELECT {p1:String}, id FROM parts WHERE id = {p2: Int32} AND {p3:Float64} > 1.25 AND {p4:Bool} \
                    AND hex({p5:String}) = '00FF' AND {p6:Nullable(String)} IS NULL",
                values: (
                    r"SELECT toUInt64('18446744073709551613'), toDecimal64('1.25', 2), nan, unhex('00ff'),
                        toDateTime('2024-02-29 10:00:00'),
                      [['a,\'\t', NULL]], (1, 'x'), '\\N', NULL",
                    json!(["18446744073709551613", "1.25", "NaN", {"base64": "AP8="}, "2024-02-29T10:00:00", [["a,'\t",
                        null]], [1, "x"], "\\N", null]),
                ),
            },
            Kind::Trino => Self {
                endless_rows: "SELECT orderkey AS RUNAWAY FROM tpch.sf1000.lineitem",
                runaway: "SELECT sum(orderkey) AS RUNAWAY FROM tpch.sf1000.lineitem",
                huge_row: "SELECT rpad('x', 1000000, 'x'), rpad('y', 1000000, 'y')",
                fails_on_a_value: "SELECT CAST(label AS integer) FROM parts",
                bound: BOUND_BY_POSITION,
                values: (
                    r#"SELECT 9223372036854775807, 1.50, nan(), true, x'00ff',
                        TIMESTAMP '2024-02-29 10:00:00.123456789', ARRAY[1e0, NULL],
                       MAP(ARRAY[1], ARRAY[2.5]), ROW(1, 'x'), json_parse('{"a": 1}');"#,
                    json!(["9223372036854775807", "1.50", "NaN", true, {"base64": "AP8="},
                        "2024-02-29T10:00:00.123456789", [1.0, null],
                        {"1": "2.5"}, [1, "x"], {"a": 1}]),
                ),
            },
            Kind::Sqlserver => Self {
                endless_rows: "SELECT a.column_id AS RUNAWAY FROM sys.all_columns a, sys.all_columns b, \
                    sys.all_columns c",
                runaway: "SELECT max(a.column_id * b.column_id % (c.column_id + 1)) AS RUNAWAY \
                    FROM sys.all_columns a, sys.all_columns b, sys.all_columns c",
                huge_row: "SELECT REPLICATE(CAST(N'x' AS nvarchar(max)), 40000000) AS huge",
                fails_on_a_value: DIVISION_BY_ZERO,
                bound: "SELECT @P1 AS echoed, id FROM parts WHERE id = @P2 AND @P3 > 1.25 AND @P4 = 1 AND @P5 IS NOT NULL \
                    AND @P6 IS NULL",
                values: (
                    "SELECT CAST(9223372036854775807 AS bigint) AS samples, CAST(-0.05 AS decimal(5, 2)),
                     CAST(0.1 AS real), CAST(1 AS bit), 0x00FF,
                     CAST(12.34 AS money), CAST('2024-02-29' AS date), CAST('10:00:00.1234567' AS time),
                     CAST('2024-02-29T10:00:00.007' AS datetime),
                     CAST('2024-02-29 10:00:00 +05:30' AS datetimeoffset(0)),
                     CAST('00112233-4455-6677-8899-AABBCCDDEEFF' AS uniqueidentifier), N'é😀', NULL",
                    json!(["9223372036854775807", "-0.05", 0.1, true, {"base64": "AP8="}, "12.3400", "2024-02-29",
                        "10:00:00.1234567",
                        "2024-02-29T10:00:00.007", "2024-02-29T10:00:00+05:30", "00112233-4455-6677-8899-AABBCCDDEEFF",
                        "é😀", null]),
                ),
            },
            Kind::Snowflake => Self {
                endless_rows: "SELECT SEQ8() AS RUNAWAY FROM TABLE(GENERATOR(ROWCOUNT => 1000000))",
                runaway: "SELECT max(RANDOM()) AS RUNAWAY FROM TABLE(GENERATOR(ROWCOUNT => 1000000000000000))",
                huge_row: "SELECT REPEAT('x', 2000000) AS huge",
                fails_on_a_value: DIVISION_BY_ZERO,
                bound: BOUND_BY_POSITION,
                values: (
                    r#"SELECT 9223372036854775808 AS samples, 1.50::NUMBER(5, 2), 'NaN'::FLOAT, '-inf'::FLOAT,
                        TRUE, X'00FF', '1969-02-28'::DATE,
                       '10:00:00.123456789'::TIME, '9999-12-31 23:59:59'::TIMESTAMP_NTZ,
                       '1969-12-31 23:59:58.5 +00:00'::TIMESTAMP_LTZ,
                       '2024-02-29 10:00:00 +05:30'::TIMESTAMP_TZ, PARSE_JSON('{"a": [1, 2.5]}'),
                       ARRAY_CONSTRUCT('x'), NULL"#,
                    json!(["9223372036854775808", "1.50", "NaN", "-Infinity", true, {"base64": "AP8="}, "1969-02-28",
                        "10:00:00.123456789",
                        "9999-12-31T23:59:59", "1969-12-31T23:59:58.5Z", "2024-02-29T10:00:00+05:30", {"a": [1, 2.5]},
                        ["x"], null]),
                ),
            },
            Kind::Bigquery => Self {
                endless_rows: "SELECT n AS RUNAWAY FROM UNNEST(GENERATE_ARRAY(1, 1000000)) n",
                runaway: "SELECT max(a ^ b) AS RUNAWAY FROM UNNEST(GENERATE_ARRAY(1, 1000000)) a, \
                    UNNEST(GENERATE_ARRAY(1, 1000000)) b",
                huge_row: "SELECT REPEAT('x', 1000000) AS huge, REPEAT('y', 1000000)",
                fails_on_a_value: DIVISION_BY_ZERO,
                bound: "SELECT ? AS echoed, id FROM parts WHERE id = ? AND ? > 1.25 AND ? AND LENGTH(?) = 2 AND ? IS NULL",
                values: (
                    r#"SELECT 9223372036854775807 AS samples, NUMERIC '1.5', CAST('-inf' AS FLOAT64), TRUE,
                        FROM_HEX('00ff'), DATETIME '2024-02-29 10:00:00',
                       TIMESTAMP '1969-12-31 23:59:58.500001+00', [STRUCT(1 AS id, ['x'] AS tags)],
                       JSON '{"a": 1}', NULL"#,
                    json!(["9223372036854775807", "1.5", "-Infinity", true, {"base64": "AP8="}, "2024-02-29T10:00:00",
                        "1969-12-31T23:59:58.500001Z",
                        [{"id": 1, "tags": ["x"]}], {"a": 1}, null]),
                ),
            },
        }
    }
}
