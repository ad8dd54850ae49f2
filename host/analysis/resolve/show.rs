//! What SHOW and DESCRIBE read, in the terms of a query.

use sqlparser::ast::{ObjectName, ShowCreateObject, ShowStatementIn, ShowStatementOptions, Statement};

use super::frame::Frame;
use super::{Resolved, Resolver};
use crate::analysis::{Clause, Mention, TableUse};
use crate::dialect::Dialect;

impl Resolver<'_> {
    pub(super) fn show(&mut self, statement: &Statement) -> Resolved<()> {
        self.analysis.has_unknown_outputs = true;
        let is_setting = match statement {
            Statement::ExplainTable { table_name: name, .. }
            | Statement::ShowCreate { obj_type: ShowCreateObject::Table, obj_name: name } => {
                return self.describe(name);
            }
            Statement::ShowColumns {
                show_options:
                    ShowStatementOptions {
                        show_in: Some(ShowStatementIn { parent_name: Some(name), .. }),
                        filter_position: None,
                        ..
                    },
                ..
            } => return self.describe(name),
            Statement::ShowVariables { .. } | Statement::ShowStatus { .. } | Statement::ShowProcessList { .. } => true,
            // This is also what sqlparser makes of any SHOW that it does not know.
            Statement::ShowVariable { variable } => {
                let lists_objects = ["index", "indexes", "keys", "stats", "table", "tables", "triggers"];
                let first = variable.first().map(|word| word.value.to_ascii_lowercase()).unwrap_or_default();
                self.dialect != Dialect::Duckdb && !lists_objects.contains(&&*first)
            }
            _ => false,
        };
        if is_setting {
            // Such a statement reads as much as `@@name` does.
            self.analysis.functions.insert("@@show".to_owned());
        }
        let is_plain = matches!(statement, Statement::ShowVariables { .. } | Statement::ShowStatus { .. })
            || self.dialect == Dialect::Postgres;
        if !(is_setting && is_plain) {
            let written = "information_schema.tables".to_owned();
            self.analysis.tables.push(TableUse { name: "tables".to_owned(), is_filtered: false, written, index: None });
        }
        // A WHERE clause can hold subqueries.
        let anything = [self.derived(super::frame::Shape::UNKNOWN)];
        self.evaluate(statement, &Frame::ROOT.with(&anything), Clause::Where).map(drop)
    }

    /// It gives the names of all columns, and none of their values.
    fn describe(&mut self, name: &ObjectName) -> Resolved<()> {
        let relation = self.table(name, false, true, &Frame::ROOT)?;
        let columns = relation.fields.iter().flat_map(|field| self.names_of(&field.copies)).collect();
        self.analysis.mentions.push(Mention::Implied("describing the table", columns));
        Ok(())
    }
}
