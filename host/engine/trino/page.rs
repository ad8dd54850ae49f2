//! One reply. An error arrives inside it, with the status 200.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::values::{self, Signature};
use crate::call::Fault;
use crate::engine::remote::Task;
use crate::engine::remote::faults::{self, Cause};
use crate::envelope::Rows;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Page<'a> {
    pub(super) next_uri: Option<String>,
    #[serde(default)]
    columns: Vec<Column>,
    #[serde(borrow)]
    data: Option<Vec<&'a RawValue>>,
    error: Option<Failure>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Column {
    name: String,
    #[serde(rename = "type")]
    declared_type: String,
    type_signature: Signature,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Failure {
    #[serde(default)]
    message: String,
    error_name: String,
    error_type: String,
}

impl Page<'_> {
    pub(super) fn add_to(&self, rows: &mut Rows, task: &Task<'_>) -> Result<(), Fault> {
        if let Some(error) = &self.error {
            return Err(error.classify(task.written));
        }
        if rows.columns().is_empty() {
            *rows = task.rows(self.columns.iter().map(|column| (column.name.clone(), column.declared_type.clone())));
        }
        for row in self.data.iter().flatten() {
            let cells: Vec<&RawValue> = serde_json::from_str(row.get()).map_err(faults::garbled)?;
            let cells = cells.into_iter().take(self.columns.len()).map(|cell| Some(cell.get())).collect();
            if rows
                .push_encoded(cells, |place, json| values::decode(&self.columns[place].type_signature, json))
                .is_break()
            {
                break;
            }
        }
        Ok(())
    }
}

impl Failure {
    fn classify(&self, sql: &str) -> Fault {
        let cause = match &*self.error_name {
            "TABLE_NOT_FOUND" | "SCHEMA_NOT_FOUND" | "CATALOG_NOT_FOUND" | "MISSING_SCHEMA_NAME" => Cause::NoTable,
            "INVALID_PARAMETER_USAGE" => Cause::Params,
            "COLUMN_NOT_FOUND" => Cause::NoColumn,
            "READ_ONLY_VIOLATION" | "AUTOCOMMIT_WRITE_CONFLICT" => Cause::Write,
            "PERMISSION_DENIED" => Cause::Privilege,
            "DIVISION_BY_ZERO"
            | "INVALID_CAST_ARGUMENT"
            | "INVALID_FUNCTION_ARGUMENT"
            | "NUMERIC_VALUE_OUT_OF_RANGE"
            | "SUBQUERY_MULTIPLE_ROWS" => Cause::Evaluation,
            "EXCEEDED_TIME_LIMIT" | "EXCEEDED_CPU_LIMIT" | "USER_CANCELED" | "ADMINISTRATIVELY_KILLED" => {
                Cause::Stopped
            }
            "SERVER_STARTING_UP" | "SERVER_SHUTTING_DOWN" | "NO_NODES_AVAILABLE" => Cause::Unavailable,
            "QUERY_QUEUE_FULL" => Cause::Busy,
            name if name.contains("MEMORY") => Cause::Memory,
            _ if self.error_type == "USER_ERROR" => Cause::Syntax,
            _ => Cause::Other,
        };
        faults::classify(cause, &self.error_name, &self.message, sql)
    }
}

#[test]
fn fuzz_pages() {
    let rows = r#"{"columns": [{"name": "a", "type": "array", "typeSignature": {"rawType": "array", "arguments":
        [{"value": {"rawType": "double"}}]}}, {"name": "b", "type": "map", "typeSignature": {"rawType": "varbinary"}}],
        "data": [[[1.5, "NaN", null], "AP8="]]}"#;
    let error = r#"{"error": {"message": "Column 'a' is unknown", "errorName": "COLUMN_NOT_FOUND", "errorType": "USER_ERROR"}}"#;
    crate::engine::remote::feed_replies(&[rows, error], |text, task| {
        let mut rows = task.rows([]);
        serde_json::from_str::<Page<'_>>(text).map_err(faults::garbled)?.add_to(&mut rows, task).map(|()| rows)
    });
}
