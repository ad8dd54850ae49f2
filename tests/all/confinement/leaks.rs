//! The cases in `fixtures/leaks.toml`.

use super::*;

pub async fn no_case_gets_past_a_scope(engine: &impl Engine) {
    let all: toml::Table = include_str!("../../../fixtures/leaks.toml").parse().unwrap();
    let cases = &all[engine.dialect().as_str()];
    let (setup, scope) = (cases["setup"].as_str().unwrap(), cases["scope"].as_str().unwrap());
    let twin = setup.replace("MARK_", "OTHER_MARK_").replace("91001", "1002").replace("91077", "77");
    let urls = [setup, &twin].map(|setup| engine.create(setup));
    let without_tables: Vec<&str> = scope.lines().filter(|line| !line.starts_with("tables")).collect();

    let mut wrong = Vec::new();
    for (list, scope) in [("values", scope), ("facts", scope), ("without_tables", &without_tables.join("\n"))] {
        let [one, other] = urls.each_ref().map(|url| scoped_host(url, Some(toml::from_str(scope).unwrap())));
        assert_eq!(observe(&one, Request::new("SELECT note FROM orders")).await["data"]["row_count"], 2);
        for sql in cases.get(list).iter().flat_map(|list| list.as_array().unwrap()).map(|sql| sql.as_str().unwrap()) {
            let (answer, twins) = (observe(&one, Request::new(sql)).await, observe(&other, Request::new(sql)).await);
            let text = answer.to_string();
            let is_right = answer == twins
                && !["MARK_", "91001"].iter().any(|mark| text.contains(mark) && !sql.contains(mark))
                && (list != "facts" || answer["status"] == "refused");
            wrong.extend((!is_right).then(|| format!("{sql}\n{answer}\n{twins}")));
        }
    }
    assert_none(&wrong);
}

/// `column` defines `unit`, which fails for the hidden row.
pub async fn no_computed_column_fails_on_a_hidden_row(engine: &impl Engine, column: &str) {
    let url = engine.create(&format!(
        "CREATE TABLE orders (id int, tenant_id int);
         CREATE TABLE lines (order_id int, sku text, qty int);
         INSERT INTO orders VALUES (1, 1), (2, 2);
         INSERT INTO lines VALUES (1, '1', 1), (2, 'theirs', 0);
         ALTER TABLE lines ADD COLUMN {column}"
    ));
    let filter = "EXISTS (SELECT 1 FROM orders WHERE orders.id = order_id AND tenant_id = 1)";
    let host = scoped_host(&url, Some(Scope::new().rows("lines", filter)));
    for condition in ["sku = 'theirs' AND unit = 5", "sku = 'theirs' AND unit = 5 AND abs(qty) >= 0", "unit = 5"] {
        assert_eq!(rows(&host, &format!("SELECT sku FROM lines WHERE {condition}")).await, serde_json::json!([]));
    }
}
