//! Confinement changes no row, name or type of an answer.

use serde_json::json;

use super::*;
use crate::gates::table;

/// The cases in `same.cases`, which each give what they give on a copy without the hidden rows.
pub async fn answers_stay_as_they_are(engine: &impl Engine) {
    let dialect = engine.dialect();
    let cases: Vec<_> = table(include_str!("same.cases"))
        .filter(|(engines, _)| *engines == "all" || engines.contains(dialect.as_str()))
        .map(|(_, sql)| sql)
        .collect();
    let (setups, queries): (Vec<&str>, Vec<&str>) =
        cases.into_iter().partition(|sql| sql.starts_with("CREATE") || sql.starts_with("INSERT"));
    let [shared, copy] =
        [Some(1), None].map(|seed| engine.create(&(generator::setup(dialect, seed) + &setups.join(";\n"))));
    let add = |scope: Scope, sql: &&str| match sql.split(' ').skip_while(|word| *word != "TABLE").nth(1) {
        Some(name) => scope.table(name).rows(name, "true"),
        None => scope,
    };
    let scope = setups
        .iter()
        .fold(generator::scope(), add)
        .columns("kinds", ["id", "body", "stamp", "j", "a", "b", "c", "d", "e"]);
    let scope =
        ["a", "b", "c", "d", "e"].iter().fold(scope, |scope, column| scope.sensitive(format!("kinds.{column}")));
    let (confined, copy) = (scoped_host(&shared, Some(scope)), scoped_host(&copy, None));

    let mut wrong = Vec::new();
    for case in queries {
        let (sql, params) = case.split_once(" <- ").unwrap_or((case, "[]"));
        let request = || Request::new(sql).params(serde_json::from_str::<Vec<sqlcordon::Param>>(params).unwrap());
        let (answer, mut expected) = (observe(&confined, request()).await, observe(&copy, request()).await);
        if let Some(rows) = expected.pointer_mut("/data/rows").and_then(Json::as_array_mut) {
            for mask in answer["applied"].as_array().unwrap() {
                rows.iter_mut().for_each(|row| row[mask["column"].as_u64().unwrap() as usize] = json!("***"));
            }
            rows.sort_by_key(Json::to_string);
        }
        let is_right = expected["status"] == "ok" && answer["data"] == expected["data"];
        wrong.extend((!is_right).then(|| format!("{sql}\n{answer}\n{expected}")));
    }
    assert_none(&wrong);
}

/// The cases in `fixtures/row-filters.jsonl`, as each tenant of `fixtures/tenants.sql`.
pub async fn the_cases_give_what_a_copy_gives(engine: &impl Engine) {
    let setup = include_str!("../../../fixtures/tenants.sql");
    let scope = Scope::new()
        .rows("*", "tenant_id = {tenant_id}")
        .rows("countries", "true")
        .rows("items", "order_id IN (SELECT id FROM orders WHERE tenant_id = {tenant_id})");
    let (shared, mut wrong) = (scoped_host(&engine.create(setup), Some(scope)), Vec::new());
    for tenant in 1..=4 {
        let others = format!("WHERE coalesce(tenant_id, 0) <> {tenant};\n");
        let cut = format!(
            "DELETE FROM orders {others}DELETE FROM customers {others}DELETE FROM items WHERE order_id NOT IN (SELECT id FROM orders)"
        );
        let copy = scoped_host(&engine.create(&format!("{setup}{cut}")), None);
        for line in include_str!("../../../fixtures/row-filters.jsonl").lines() {
            let case: Json = serde_json::from_str(line).unwrap();
            if case["engines"].as_array().unwrap().contains(&json!(engine.dialect())) {
                let sql = case["sql"].as_str().unwrap();
                let answer = shared.query(Request::new(sql).attribute("tenant_id", tenant)).await;
                let expected = query(&copy, sql).await.into_result().unwrap();
                let is_right = answer.applied.is_empty() && answer.data.as_ref() == Some(&expected);
                wrong.extend((!is_right).then(|| format!("{tenant}: {sql}\n{}\n{}", json(answer), json(expected))));
            }
        }
    }
    assert_none(&wrong);
}
