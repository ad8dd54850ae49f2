//! The bodies of Snowflake's replies.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::values::Column;
use crate::call::Fault;
use crate::engine::remote::faults::{self, Cause};
use crate::engine::remote::http::Reply;
use crate::envelope::Rows;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Status {
    pub(super) statement_handle: Option<String>,
    code: String,
    sql_state: String,
    message: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ResultSet<'a> {
    pub(super) statement_handle: String,
    pub(super) result_set_meta_data: Metadata,
    #[serde(default)]
    code: String,
    /// The first partition.
    #[serde(borrow)]
    pub(super) data: Vec<&'a RawValue>,
}

impl ResultSet<'_> {
    pub(super) fn is_incomplete(&self) -> bool {
        self.code == "391908"
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Metadata {
    pub(super) row_type: Vec<Column>,
    #[serde(default)]
    pub(super) partition_info: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
pub(super) struct Partition<'a> {
    #[serde(borrow)]
    pub(super) data: Vec<&'a RawValue>,
}

pub(super) fn add_to(rows: &mut Rows, data: &[&RawValue], columns: &[Column]) -> Result<(), Fault> {
    for row in data {
        let cells: Vec<Option<String>> = serde_json::from_str(row.get()).map_err(faults::garbled)?;
        if rows.push_encoded(cells, |place, text| columns[place].decode(text)).is_break() {
            break;
        }
    }
    Ok(())
}

pub(super) fn classify(reply: &Reply, sql: &str) -> Fault {
    let Status { code, sql_state, message, .. } = reply.json().unwrap_or_default();
    let cause = match (reply.status.as_u16(), &*code, &*sql_state) {
        (408, ..) | (_, _, "57014") => Cause::Stopped,
        // The database, schema, role or warehouse of the request.
        (_, "390189" | "390201" | "391920" | "000606" | "090105", _) => Cause::NoDatabase,
        // It also stands for what the role may not see.
        (422, "002003", _) => Cause::NoTable,
        (422, "000904", _) => Cause::NoColumn,
        (422, _, "42501") => Cause::Privilege,
        (422, "000008", _) => Cause::Write,
        (422, _, state) if state.starts_with("42") || message.starts_with("SQL compilation error") => Cause::Syntax,
        (422, _, state) if state.starts_with("22") || state.starts_with("21") => Cause::Evaluation,
        (422, ..) => Cause::Other,
        _ => return reply.fault(),
    };
    faults::classify(cause, &code, &message, sql)
}

#[test]
fn fuzz_result_sets() {
    let result = r#"{"statementHandle": "", "resultSetMetaData": {"rowType": [{"name": "A", "type": "timestamp_tz"},
        {"name": "B", "type": "time"}, {"name": "C", "type": "date"}, {"name": "D", "type": "fixed", "scale": 2}]},
        "data": [["1709181000.000000000 1770", "1.5", "-307", "1.50"]]}"#;
    crate::engine::remote::feed_replies(&[result], |text, task| {
        let result: ResultSet<'_> = serde_json::from_str(text).map_err(faults::garbled)?;
        let columns = &result.result_set_meta_data.row_type;
        let mut rows = task.rows(columns.iter().map(|column| (column.name.clone(), column.type_name())));
        add_to(&mut rows, &result.data, columns).map(|()| rows)
    });
}
