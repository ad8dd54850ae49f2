//! Loads the rows of the `tpchgen` crate into a SQLite file, once, or into DuckDB.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use regex_lite::Regex;
use rusqlite::{Connection, params_from_iter};
use tpchgen::generators as tpch;

/// Each is its fields, each followed by `|`.
type Rows<'a> = &'a mut dyn Iterator<Item = String>;

pub fn database(scale: f64) -> PathBuf {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("tpch-{scale}.sqlite"));
    if !path.exists() {
        let unfinished = tempfile::NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR")).expect("a new file");
        fill(&Connection::open(unfinished.path()).expect("a new database"), scale).expect("the rows to load");
        unfinished.persist(&path).expect("the file to move");
    }
    path
}

/// Writes each table to a file in `folder`, and gives the SQL by which DuckDB loads them from there.
pub fn files_for_duckdb(scale: f64, folder: &Path) -> String {
    let (key, mut sql) = (Regex::new(r",? PRIMARY KEY( \(.*)?").expect("a pattern"), String::new());
    for_each_table(scale, |table, columns, rows| {
        let mut file = BufWriter::new(File::create(folder.join(format!("{table}.tbl"))).expect("a new file"));
        rows.for_each(|row| writeln!(file, "{}", row.trim_end_matches('|')).expect("room for the file"));
        let columns = key.replace(columns, "").replace("DECIMAL", "DECIMAL(15, 2)");
        sql += &format!("CREATE TABLE {table} ({columns}); COPY {table} FROM '{table}.tbl' (SEP '|', HEADER false);\n");
    });
    sql
}

fn fill(database: &Connection, scale: f64) -> rusqlite::Result<()> {
    database.execute_batch("PRAGMA journal_mode = OFF; BEGIN")?;
    for_each_table(scale, |table, columns, rows| load(database, table, columns, rows).expect("a table to load"));
    // Without these, Q17, Q20 and Q22 take minutes on either side.
    database.execute_batch(
        "CREATE INDEX by_part ON lineitem (l_partkey, l_suppkey); CREATE INDEX by_customer ON orders (o_custkey); COMMIT",
    )
}

/// Column affinity gives the fields their types.
fn load(database: &Connection, table: &str, columns: &str, rows: Rows<'_>) -> rusqlite::Result<()> {
    database.execute_batch(&format!("CREATE TABLE {table} ({columns})"))?;
    let count = database.prepare(&format!("SELECT * FROM {table}"))?.column_count();
    let mut insert = database.prepare(&format!("INSERT INTO {table} VALUES ({})", vec!["?"; count].join(",")))?;
    for row in rows {
        insert.execute(params_from_iter(row.split_terminator('|')))?;
    }
    Ok(())
}

/// Gives `load` each table's name, columns and rows.
fn for_each_table(scale: f64, mut load: impl FnMut(&str, &str, Rows<'_>)) {
    let columns = "r_regionkey INTEGER PRIMARY KEY, r_name TEXT, r_comment TEXT";
    load("region", columns, &mut tpch::RegionGenerator::new(scale, 1, 1).iter().map(|row| row.to_string()));
    let columns = "n_nationkey INTEGER PRIMARY KEY, n_name TEXT, n_regionkey INT, n_comment TEXT";
    load("nation", columns, &mut tpch::NationGenerator::new(scale, 1, 1).iter().map(|row| row.to_string()));
    let columns = "p_partkey INTEGER PRIMARY KEY, p_name TEXT, p_mfgr TEXT, p_brand TEXT, p_type TEXT, p_size INT, \
                   p_container TEXT, p_retailprice DECIMAL, p_comment TEXT";
    load("part", columns, &mut tpch::PartGenerator::new(scale, 1, 1).iter().map(|row| row.to_string()));
    let columns = "s_suppkey INTEGER PRIMARY KEY, s_name TEXT, s_address TEXT, s_nationkey INT, s_phone TEXT, \
                   s_acctbal DECIMAL, s_comment TEXT";
    load("supplier", columns, &mut tpch::SupplierGenerator::new(scale, 1, 1).iter().map(|row| row.to_string()));
    let columns = "ps_partkey INT, ps_suppkey INT, ps_availqty INT, ps_supplycost DECIMAL, ps_comment TEXT, \
                   PRIMARY KEY (ps_partkey, ps_suppkey)";
    load("partsupp", columns, &mut tpch::PartSuppGenerator::new(scale, 1, 1).iter().map(|row| row.to_string()));
    let columns = "c_custkey INTEGER PRIMARY KEY, c_name TEXT, c_address TEXT, c_nationkey INT, c_phone TEXT, \
                   c_acctbal DECIMAL, c_mktsegment TEXT, c_comment TEXT";
    load("customer", columns, &mut tpch::CustomerGenerator::new(scale, 1, 1).iter().map(|row| row.to_string()));
    let columns = "o_orderkey INTEGER PRIMARY KEY, o_custkey INT, o_orderstatus TEXT, o_totalprice DECIMAL, \
                   o_orderdate DATE, o_orderpriority TEXT, o_clerk TEXT, o_shippriority INT, o_comment TEXT";
    load("orders", columns, &mut tpch::OrderGenerator::new(scale, 1, 1).iter().map(|row| row.to_string()));
    let columns = "l_orderkey INT, l_partkey INT, l_suppkey INT, l_linenumber INT, l_quantity DECIMAL, \
                   l_extendedprice DECIMAL, l_discount DECIMAL, l_tax DECIMAL, l_returnflag TEXT, l_linestatus TEXT, \
                   l_shipdate DATE, l_commitdate DATE, l_receiptdate DATE, l_shipinstruct TEXT, l_shipmode TEXT, \
                   l_comment TEXT, PRIMARY KEY (l_orderkey, l_linenumber)";
    load("lineitem", columns, &mut tpch::LineItemGenerator::new(scale, 1, 1).iter().map(|row| row.to_string()));
}
