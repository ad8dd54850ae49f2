//! Reads an estimate from what each engine's EXPLAIN gives.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use crate::dialect::Dialect;
use crate::envelope::Value;
use crate::gates::Estimate;

/// DuckDB's operators that try each pair of rows.
const PAIRING: [&str; 3] = ["CROSS_PRODUCT", "NESTED_LOOP_JOIN", "BLOCKWISE_NL_JOIN"];

/// None if the plan has no numbers.
pub(super) fn read(dialect: Dialect, columns: &[String], rows: &[Vec<Value>]) -> Option<Estimate> {
    let by_name = |row: &Vec<Value>| serde_json::to_value(BTreeMap::from_iter(columns.iter().zip(row)));
    let steps = || rows.iter().map(by_name).collect::<Result<Vec<_>, _>>().ok();
    let document = || match rows.first()?.last()? {
        Value::Text(text) => serde_json::from_str::<Json>(text).ok(),
        parsed => serde_json::to_value(parsed).ok(),
    };
    let of_fields =
        |plan: &Json, cost: &str, rows: &str| Some(Estimate { cost: number(&plan[cost])?, rows: number(&plan[rows]) });
    match dialect {
        Dialect::Postgres => of_fields(&document()?[0]["Plan"], "Total Cost", "Plan Rows"),
        Dialect::Trino => of_fields(&document()?["estimate"], "cpuCost", "outputRowCount"),
        Dialect::Duckdb => Some(of_operator(document()?.get(0)?)),
        Dialect::Mysql => Some(Estimate { cost: rows_examined(&steps()?)?, rows: None }),
        Dialect::Clickhouse => {
            let read = steps()?.iter().map(|table| number(&table["rows"])).reduce(|sum, more| Some(sum? + more?));
            Some(Estimate { cost: read??, rows: None })
        }
        Dialect::Bigquery => Some(Estimate { cost: number(&document()?)?, rows: None }),
        Dialect::Sqlite | Dialect::Sqlserver | Dialect::Snowflake => None,
    }
}

/// Engines write some numbers as text, and NaN for one that they do not know.
fn number(json: &Json) -> Option<f64> {
    json.as_f64().or_else(|| json.as_str()?.parse().ok()).filter(|number| *number >= 0.0)
}

/// In DuckDB's plan. Its cost is the rows that it and all operators below it handle.
fn of_operator(operator: &Json) -> Estimate {
    let inputs: Vec<Estimate> = operator["children"].as_array().into_iter().flatten().map(of_operator).collect();
    let rows_in = inputs.iter().filter_map(|input| input.rows);
    let is_pairing = PAIRING.contains(&operator["name"].as_str().unwrap_or_default().trim());
    let handled = if is_pairing { rows_in.product() } else { rows_in.fold(0.0, f64::max) };
    let rows = number(&operator["extra_info"]["Estimated Cardinality"]).unwrap_or(handled);
    Estimate { cost: inputs.iter().map(|input| input.cost).sum::<f64>() + handled.max(rows), rows: Some(rows) }
}

/// In MySQL's plan, the steps with one `id` are nested loops.
fn rows_examined(steps: &[Json]) -> Option<f64> {
    let (mut examined, mut most_rows) = (0.0, 1.0_f64);
    for select in steps.chunk_by(|one, other| one["id"] == other["id"]) {
        let kind = select[0]["select_type"].as_str()?;
        // Such a subquery runs again for each row of the query around it.
        let is_repeated = ["DEPENDENT", "UNCACHEABLE", "LATERAL"].iter().any(|word| kind.starts_with(word));
        let mut loops = if is_repeated { most_rows } else { 1.0 };
        for step in select {
            let rows = number(step.get("rows")?).unwrap_or(1.0).max(1.0);
            examined += loops * rows;
            loops *= (rows * number(&step["filtered"]).map_or(1.0, |percent| percent / 100.0)).max(1.0);
        }
        most_rows = if is_repeated { most_rows } else { most_rows.max(loops) };
    }
    Some(examined)
}
