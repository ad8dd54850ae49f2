//! Faults that users reported against other SQL tools.

use base64::prelude::*;
use serde_json::{Value as Json, json};

use crate::support::writer::Writer;
use crate::support::*;

pub fn cases(engine: &str) -> Vec<Json> {
    let all = include_str!("../../fixtures/reported-faults.jsonl")
        .lines()
        .map(|line| serde_json::from_str::<Json>(line).unwrap());
    let cases: Vec<Json> = all.filter(|case| case["engine"] == engine).collect();
    assert!(!cases.is_empty());
    cases
}

/// The cases tag the values that JSON cannot hold. This gives their form in an Envelope.
pub fn on_the_wire(value: &Json) -> Json {
    match value {
        Json::Array(items) => items.iter().map(on_the_wire).collect(),
        Json::Object(tagged) => match tagged.iter().next().unwrap() {
            (tag, digits) if tag == "blob_hex" => {
                json!({"base64": BASE64_STANDARD.encode(hex::decode(digits.as_str().unwrap()).unwrap())})
            }
            (_, digits) => digits.clone(),
        },
        plain => plain.clone(),
    }
}

#[tokio::test]
async fn sqlite_has_none_of_them() {
    for case in cases("sqlite") {
        let database = Database::new(case["setup"].as_str().unwrap());
        let allow = |scope: sqlcordon::Scope, name: &serde_json::Value| scope.table(name.as_str().unwrap());
        let cordon = match case["input"]["allowed_tables"].as_array() {
            Some(names) => crate::gates::scoped(&database, names.iter().fold(Default::default(), allow)),
            None => database.host(),
        };
        let sql = case["input"]["sql"].as_str().unwrap();
        let mut writer = Writer::start(&database.path);
        if let Some(write) = case["input"]["writer"].as_str() {
            rows(&cordon, sql).await;
            writer.execute(write);
        }
        let envelope = json(query(&cordon, sql).await);
        for (field, expected) in case["expected"].as_object().unwrap() {
            assert_eq!(envelope["data"][field], on_the_wire(expected), "{}: {envelope}", case["kind"]);
        }
    }
}
