//! A stand-in for BigQuery's jobs API, and for Google's token endpoint. Its dataset is outside the US and the EU.

use std::collections::HashMap;
use std::time::Duration;

use axum::http::Method;
use axum::response::Response;
use serde_json::{Value as Json, json};

use super::http::{Ask, reply, verified};
use super::warehouse::{Failure, Job, Plan, Warehouse, bound};

const LOCATION: &str = "europe-north1";
const ROWS_ON_A_PAGE: u64 = 3;
const BYTES_READ: u64 = 5_000_000;
/// The least that a query is billed for.
const BYTES_BILLED: u64 = 10 * 1024 * 1024;

type Answer = Result<Response, Box<Response>>;

pub fn error(status: u16, reason: &str, message: &str) -> Box<Response> {
    Box::new(reply(
        status,
        json!({"error": {"code": status, "message": message, "errors": [{"domain": "global", "reason": reason,
            "message": message}]}}),
    ))
}

fn require(holds: bool, status: u16, reason: &str, message: &str) -> Result<(), Box<Response>> {
    if holds { Ok(()) } else { Err(error(status, reason, message)) }
}

pub fn answer(warehouse: &Warehouse, ask: &Ask) -> Answer {
    let (method, path) = ask.route();
    if path == ["token"] {
        return Ok(issue_token(warehouse, ask));
    }
    let self_signed = || {
        verified(ask.bearer())
            .filter(|claims| claims["aud"] == "https://bigquery.googleapis.com/" && claims["sub"] == claims["iss"])
            .filter(|claims| claims["exp"].as_u64() == claims["iat"].as_u64().map(|issued| issued + 3600))
    };
    let can_write = warehouse
        .account(ask.bearer())
        .or_else(|| self_signed().map(|_| true))
        .ok_or_else(|| error(401, "authError", "Invalid Credentials"))?;
    require(
        method != Method::POST || !ask.header("Content-Length").is_empty(),
        411,
        "badRequest",
        "POST requests require a Content-length header.",
    )?;
    let find = |id: &str| {
        warehouse
            .job(id)
            .filter(|_| ask.parameter("location") == Some(LOCATION))
            .ok_or_else(|| error(404, "notFound", "Not found: Job"))
    };
    match (method, path.strip_prefix(&["bigquery", "v2", "projects", "acme"][..]).unwrap_or_default()) {
        (&Method::POST, ["jobs"]) => insert(warehouse, &ask.json(), can_write),
        (&Method::GET, ["queries", id]) => results(&find(id)?, ask),
        (&Method::POST, ["jobs", id, "cancel"]) => {
            // The reply shows the job as it was: a cancel is only a request.
            let job = find(id)?;
            warehouse.cancel(id);
            Ok(reply(
                200,
                json!({"kind": "bigquery#jobCancelResponse",
                    "job": {"status": {"state": if job.is_running() { "RUNNING" } else { "DONE" }}}}),
            ))
        }
        _ => Err(error(404, "notFound", "Not found: Project")),
    }
}

fn issue_token(warehouse: &Warehouse, ask: &Ask) -> Response {
    let form: HashMap<_, _> = url::form_urlencoded::parse(&ask.body).into_owned().collect();
    let is_granted = match &*form["grant_type"] {
        "urn:ietf:params:oauth:grant-type:jwt-bearer" => verified(&form["assertion"]).is_some_and(|claims| {
            claims["aud"] == "https://oauth2.googleapis.com/token"
                && claims["scope"] == "https://www.googleapis.com/auth/bigquery"
        }),
        "refresh_token" => {
            [&form["client_id"], &form["client_secret"], &form["refresh_token"]] == ["id", "secret", "refresh"]
        }
        _ => false,
    };
    if !is_granted || ask.header("Content-Type") != "application/x-www-form-urlencoded" {
        return reply(400, json!({"error": "invalid_grant"}));
    }
    let token = uuid::Uuid::now_v7().to_string();
    warehouse.tokens.lock().insert(token.clone());
    reply(200, json!({"access_token": token, "expires_in": 3599, "token_type": "Bearer"}))
}

fn insert(warehouse: &Warehouse, job: &Json, can_write: bool) -> Answer {
    let (reference, configuration, query) =
        (&job["jobReference"], &job["configuration"], &job["configuration"]["query"]);
    let sql = query["query"].as_str().ok_or_else(|| error(400, "required", "Required parameter is missing: query"))?;
    require(query["useLegacySql"] == false, 400, "invalidQuery", "Encountered an error in legacy SQL")?;
    let is_qualified = sql.matches("INFORMATION_SCHEMA").count() == sql.matches("`db`.INFORMATION_SCHEMA").count();
    require(is_qualified, 400, "invalidQuery", "INFORMATION_SCHEMA needs a dataset or a region")?;
    let is_in_location = reference["location"].is_null() || reference["location"] == LOCATION;
    let has_dataset = query["defaultDataset"] == json!({"projectId": "acme", "datasetId": "db"});
    require(
        is_in_location && has_dataset,
        404,
        "notFound",
        "Not found: Dataset acme:elsewhere was not found in location",
    )?;
    let to_value = |given: &Json| {
        let is_positional = query["parameterMode"] == "POSITIONAL" && given["name"].is_null();
        bound(given["parameterType"]["type"].as_str().filter(|_| is_positional)?, &given["parameterValue"]["value"])
    };
    let params: Option<Vec<_>> = query["queryParameters"].as_array().into_iter().flatten().map(to_value).collect();
    let params = params.ok_or_else(|| error(400, "invalid", "Invalid query parameter"))?;
    let (plan, id) = (warehouse.plan(sql, &params, can_write), reference["jobId"].as_str().unwrap_or_default());
    let mut inserted =
        json!({"jobReference": {"projectId": "acme", "jobId": id, "location": LOCATION}, "status": {"state": "DONE"}});
    if configuration["dryRun"] == true {
        if let Plan::Fails(
            failure @ (Failure::Syntax | Failure::NoTable(_) | Failure::NoColumn(_) | Failure::Privilege),
        ) = &plan
        {
            return Err(failed(failure));
        }
        let kind = if matches!(plan, Plan::Write) { "INSERT" } else { "SELECT" };
        inserted["statistics"] =
            json!({"totalBytesProcessed": BYTES_READ.to_string(), "query": {"statementType": kind}});
        return Ok(reply(200, inserted));
    }

    require(
        !id.is_empty() && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)),
        400,
        "invalid",
        "Invalid job ID",
    )?;
    require(warehouse.job(id).is_none(), 409, "duplicate", "Already Exists: Job")?;
    // An int64 travels as a string.
    let int64 =
        |field: &Json| field.as_str().and_then(|digits| digits.parse::<u64>().ok()).filter(|number| *number > 0);
    if int64(&query["maximumBytesBilled"]).is_some_and(|most| most < BYTES_BILLED) {
        inserted["status"]["errorResult"] =
            json!({"reason": "bytesBilledLimitExceeded", "message": "Query exceeded limit for bytes billed"});
        return Ok(reply(200, inserted));
    }
    if matches!(plan, Plan::Write) {
        warehouse.commit(sql);
    }
    warehouse.start(
        id,
        sql,
        plan,
        int64(&configuration["jobTimeoutMs"]).map_or(Duration::from_secs(6 * 3600), Duration::from_millis),
    );
    inserted["status"] =
        json!({"state": "RUNNING", "errors": [{"reason": "invalid", "message": "This is only a warning."}]});
    Ok(reply(200, inserted))
}

fn failed(failure: &Failure) -> Box<Response> {
    match failure {
        Failure::Syntax => error(400, "invalidQuery", "Function not found at [1:8]"),
        Failure::NoTable(name) => {
            error(404, "notFound", &format!("Not found: Table acme:db.{name} was not found in location {LOCATION}"))
        }
        Failure::NoColumn(name) => error(400, "invalidQuery", &format!("Unrecognized name: {name} at [1:8]")),
        Failure::DivisionByZero => error(400, "invalidQuery", "division by zero: 1 / 0"),
        Failure::Privilege => error(403, "accessDenied", "Access Denied: Dataset acme:db"),
    }
}

fn results(job: &Job, ask: &Ask) -> Answer {
    let table = match &job.plan {
        _ if job.is_running() => {
            return Ok(reply(200, json!({"kind": "bigquery#getQueryResultsResponse", "jobComplete": false})));
        }
        _ if job.is_cancelled => {
            return Err(error(499, "stopped", "Job execution was cancelled: User requested cancellation"));
        }
        Plan::Runaway => return Err(error(499, "stopped", "Job execution was cancelled: Job timed out")),
        Plan::Fails(failure) => return Err(failed(failure)),
        Plan::Write => return Ok(reply(200, json!({"jobComplete": true, "numDmlAffectedRows": "1"}))),
        Plan::Samples => {
            return Ok(reply(200, samples(ask.parameter("formatOptions.useInt64Timestamp") == Some("true"))));
        }
        Plan::Table(table) => table,
    };
    let to_field = |(place, name): (usize, &String)| {
        json!({"name": name,
        "type": if table.is_integer(place) { "INTEGER" } else { "STRING" }, "mode": "NULLABLE"})
    };
    let fields: Vec<Json> = table.names.iter().enumerate().map(to_field).collect();
    let mut page = json!({"jobComplete": true, "schema": {"fields": fields}, "totalRows": table.count.to_string()});
    // The first page is empty when there are several, and an empty one has no `rows`.
    let number = |name| ask.parameter(name).map(|digits| digits.parse::<u64>().unwrap());
    let size = if number("pageToken").is_none() && table.count > ROWS_ON_A_PAGE { 0 } else { ROWS_ON_A_PAGE };
    let start = number("pageToken").unwrap_or(0);
    let end = table.count.min(start + size.min(number("maxResults").unwrap_or(size)));
    if start < end {
        page["rows"] = (start..end)
            .map(|index| json!({"f": table.texts(index).iter().map(|cell| json!({"v": cell})).collect::<Json>()}))
            .collect();
    }
    if end < table.count {
        page["pageToken"] = end.to_string().into();
    }
    Ok(reply(200, page))
}

fn samples(has_integer_timestamps: bool) -> Json {
    let tagged = json!([{"name": "id", "type": "INTEGER"}, {"name": "tags", "type": "STRING", "mode": "REPEATED"}]);
    let (fields, cells): (Vec<Json>, Vec<Json>) = [
        ("INTEGER", json!("9223372036854775807")),
        ("NUMERIC", json!("1.5")),
        ("FLOAT", json!("-Infinity")),
        ("BOOLEAN", json!("true")),
        ("BYTES", json!("AP8=")),
        ("DATETIME", json!("2024-02-29T10:00:00")),
        ("TIMESTAMP", json!(if has_integer_timestamps { "-1499999" } else { "-1.499999" })),
        ("RECORD", json!([{"v": {"f": [{"v": "1"}, {"v": [{"v": "x"}]}]}}])),
        ("JSON", json!(r#"{"a":1}"#)),
        ("INTEGER", Json::Null),
    ]
    .into_iter()
    .map(|(kind, cell)| match kind {
        "RECORD" => (json!({"name": "f0_", "type": kind, "mode": "REPEATED", "fields": tagged}), json!({"v": cell})),
        _ => (json!({"name": "f0_", "type": kind}), json!({"v": cell})),
    })
    .unzip();
    json!({"jobComplete": true, "schema": {"fields": fields}, "totalRows": "1", "rows": [{"f": cells}]})
}
