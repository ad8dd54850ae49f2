//! A stand-in for Snowflake's SQL API v2.

use std::io::Write;
use std::time::Duration;

use aws_lc_rs::encoding::{AsDer, PublicKeyX509Der};
use aws_lc_rs::signature::KeyPair;
use axum::http::Method;
use axum::response::{IntoResponse, Response};
use base64::prelude::*;
use flate2::write::GzEncoder;
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use super::http::{Ask, KEY, reply, verified};
use super::warehouse::{Failure, Job, Plan, Warehouse, bound};

const ROWS_IN_A_PARTITION: u64 = 3;
const FIELDS: &str = "statement timeout database schema warehouse role bindings parameters";
const PARAMETERS: &str = "binary_output_format client_result_chunk_size date_output_format multi_statement_count \
    query_tag rows_per_resultset \
    time_output_format timestamp_ltz_output_format timestamp_ntz_output_format timestamp_output_format \
    timestamp_tz_output_format timezone use_cached_result";

fn require(holds: bool, status: u16, code: &str, message: &str) -> Result<(), Box<Response>> {
    if holds { Ok(()) } else { Err(Box::new(reply(status, json!({"code": code, "message": message})))) }
}

pub fn answer(warehouse: &Warehouse, ask: &Ask) -> Result<Response, Box<Response>> {
    require(
        !ask.header("User-Agent").is_empty() && ask.header("Accept") == "application/json",
        400,
        "391903",
        "Invalid header",
    )?;
    let account = match ask.header("X-Snowflake-Authorization-Token-Type") {
        "PROGRAMMATIC_ACCESS_TOKEN" => warehouse.account(ask.bearer()),
        "KEYPAIR_JWT" => verified(ask.bearer()).filter(names_the_key).map(|_| true),
        _ => None,
    };
    require(account.is_some(), 401, "390144", "The token is invalid.")?;
    let find = |handle: &str| {
        warehouse
            .job(handle)
            .ok_or_else(|| Box::new(reply(404, json!({"code": "000709", "message": "Statement not found"}))))
    };
    let (method, path) = ask.route();
    match (method, &*path) {
        (&Method::POST, ["api", "v2", "statements"]) => submit(warehouse, ask, account == Some(true)),
        (&Method::GET, ["api", "v2", "statements", handle]) => Ok(status(&find(handle)?, ask.parameter("partition"))),
        (&Method::POST, ["api", "v2", "statements", handle, "cancel"]) => {
            require(find(handle).is_ok(), 422, "000709", "Statement not found")?;
            let was_running = find(handle)?.is_running();
            warehouse.cancel(handle);
            require(
                was_running && find(handle)?.is_cancelled,
                422,
                "000605",
                "Identified SQL statement is not currently executing.",
            )?;
            Ok(reply(
                200,
                json!({"code": "000604", "sqlState": "57014", "message": "SQL execution \
                    canceled", "statementHandle": handle}),
            ))
        }
        _ => Ok(reply(404, Json::Null)),
    }
}

fn names_the_key(claims: &Json) -> bool {
    let public: PublicKeyX509Der<'_> = KEY.public_key().as_der().unwrap();
    claims["sub"] == "ACME-MAIN.ADMIN"
        && claims["iss"]
            == format!("ACME-MAIN.ADMIN.SHA256:{}", BASE64_STANDARD.encode(Sha256::digest(public.as_ref())))
}

fn submit(warehouse: &Warehouse, ask: &Ask, can_write: bool) -> Result<Response, Box<Response>> {
    let body = ask.json();
    let has_only = |object: &Json, known: &str| {
        object.as_object().is_some_and(|object| object.keys().all(|key| known.split(' ').any(|name| name == key)))
    };
    let (sql, seconds) = (body["statement"].as_str(), body["timeout"].as_u64().filter(|seconds| *seconds <= 604_800));
    let id = ask.parameter("requestId").filter(|id| uuid::Uuid::parse_str(id).is_ok());
    let is_valid = has_only(&body, FIELDS)
        && has_only(&body["parameters"], PARAMETERS)
        && sql.is_some()
        && seconds.is_some()
        && id.is_some();
    require(is_valid, 400, "390142", "Incoming request does not contain a valid payload.")?;
    require(
        body["database"] == "DB" && body["schema"] == "PUBLIC",
        422,
        "390201",
        "The requested database does not exist or not authorized.",
    )?;

    let bindings =
        (1..=body["bindings"].as_object().map_or(0, |all| all.len())).map(|n| &body["bindings"][n.to_string()]);
    let params: Option<Vec<_>> = bindings.map(|binding| bound(binding["type"].as_str()?, &binding["value"])).collect();
    require(params.is_some(), 422, "100037", "A bind value is not recognized.")?;

    // The same request runs again, unless it says that it is a retry.
    let (sql, id) = (sql.unwrap(), id.unwrap());
    if ask.parameter("retry") != Some("true") || warehouse.job(id).is_none() {
        let mut plan = warehouse.plan(sql, &params.unwrap(), can_write);
        match (&mut plan, body["parameters"]["rows_per_resultset"].as_u64()) {
            (Plan::Table(table), Some(most @ 1..)) => table.count = table.count.min(most),
            (Plan::Write, _) => warehouse.commit(sql),
            _ => {}
        }
        warehouse.start(id, sql, plan, Duration::from_secs(seconds.filter(|seconds| *seconds > 0).unwrap_or(604_800)));
    }
    // Without `async`, a client would wait here, with no handle to cancel.
    require(ask.parameter("async") == Some("true"), 400, "390142", "The stand-in plays only asynchronous requests.")?;
    Ok(in_progress(id))
}

fn in_progress(handle: &str) -> Response {
    let url = format!("/api/v2/statements/{handle}");
    reply(
        202,
        json!({"code": "333334", "message": "Asynchronous execution in \
            progress.", "statementHandle": handle, "statementStatusUrl": url}),
    )
}

fn status(job: &Job, partition: Option<&str>) -> Response {
    let fail = |status, code: &str, state: &str, message: &str| {
        reply(status, json!({"code": code, "sqlState": state, "message": message, "statementHandle": job.id}))
    };
    let compiling = |code, state, message: &str| fail(422, code, state, &format!("SQL compilation error:\n{message}"));
    let (row_type, rows): (Vec<Json>, Vec<Json>) = match &job.plan {
        _ if job.is_running() => return in_progress(&job.id),
        _ if job.is_cancelled => return fail(422, "000604", "57014", "SQL execution canceled"),
        Plan::Runaway => {
            return fail(
                408,
                "000630",
                "57014",
                "Statement reached its statement or warehouse timeout and was canceled.",
            );
        }
        Plan::Fails(Failure::Syntax) => return compiling("001003", "42000", "syntax error line 1 at position 7"),
        Plan::Fails(Failure::NoTable(name)) => {
            return compiling(
                "002003",
                "42S02",
                &format!("Object '{}' does not exist or not authorized.", name.to_uppercase()),
            );
        }
        Plan::Fails(Failure::NoColumn(name)) => {
            return compiling("000904", "42000", &format!("invalid identifier '{}'", name.to_uppercase()));
        }
        Plan::Fails(Failure::DivisionByZero) => return fail(422, "100051", "22012", "Division by zero"),
        Plan::Fails(Failure::Privilege) => {
            return fail(422, "003001", "42501", "Insufficient privileges to operate on table 'PARTS'");
        }
        Plan::Write => (vec![column("number of rows inserted", "fixed", 0)], vec![json!(["1"])]),
        Plan::Samples => {
            let (columns, cells): (_, Vec<Json>) =
                samples().into_iter().map(|(kind, scale, cell)| (column("SAMPLES", kind, scale), cell.into())).unzip();
            (columns, vec![cells.into()])
        }
        Plan::Table(table) => {
            let to_column = |(place, name): (usize, &String)| {
                column(&name.to_uppercase(), if table.is_integer(place) { "fixed" } else { "text" }, 0)
            };
            (
                table.names.iter().enumerate().map(to_column).collect(),
                (0..table.count).map(|index| json!(table.texts(index))).collect(),
            )
        }
    };
    // The first partition is empty when there are several, and only it comes with metadata and without gzip.
    let mut partitions: Vec<&[Json]> = rows.chunks(ROWS_IN_A_PARTITION as usize).collect();
    if partitions.len() != 1 {
        partitions.insert(0, &[]);
    }
    if let Some(number @ 1..) = partition.map(|number| number.parse::<usize>().unwrap()) {
        let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(json!({"data": partitions[number]}).to_string().as_bytes()).unwrap();
        return ([("Content-Type", "application/json"), ("Content-Encoding", "gzip")], gzip.finish().unwrap())
            .into_response();
    }
    // A column named `incomplete` plays a result that is too large to be served whole.
    let is_incomplete = job.sql.contains("AS incomplete");
    partitions.truncate(if is_incomplete { 2 } else { usize::MAX });
    let sizes: Vec<Json> =
        partitions.iter().map(|rows| json!({"rowCount": rows.len(), "uncompressedSize": 1})).collect();
    let about = json!({"numRows": rows.len(), "format": "jsonv2", "rowType": row_type, "partitionInfo": sizes});
    reply(
        200,
        json!({"code": if is_incomplete { "391908" } else { "090001" }, "sqlState": "00000", "statementHandle": job.id, "resultSetMetaData": about,
            "data": partitions[0]}),
    )
}

fn column(name: &str, kind: &str, scale: u8) -> Json {
    json!({"name": name, "type": kind, "precision": (kind == "fixed").then_some(38),
        "scale": (kind != "text").then_some(scale), "nullable": true})
}

fn samples() -> [(&'static str, u8, Option<&'static str>); 14] {
    [
        ("fixed", 0, Some("9223372036854775808")),
        ("fixed", 2, Some("1.50")),
        ("real", 0, Some("NaN")),
        ("real", 0, Some("-inf")),
        ("boolean", 0, Some("true")),
        ("binary", 0, Some("00FF")),
        ("date", 0, Some("-307")),
        ("time", 9, Some("36000.123456789")),
        ("timestamp_ntz", 9, Some("253402300799.000000000")),
        ("timestamp_ltz", 9, Some("-1.500000000")),
        ("timestamp_tz", 9, Some("1709181000.000000000 1770")),
        ("variant", 0, Some("{\n  \"a\": [\n    1,\n    2.5\n  ]\n}")),
        ("array", 0, Some("[\n  \"x\"\n]")),
        ("text", 0, None),
    ]
}
