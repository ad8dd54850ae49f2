//! Finds what the name of a table or table function stands for.

use std::rc::Rc;
use std::sync::Arc;

use sqlparser::ast::{Ident, ObjectName};
use sqlparser::tokenizer::Location;

use super::frame::{Field, Frame, Relation, Shape};
use super::{Resolved, Resolver};
use crate::analysis::{Clause, ColumnName, TableUse, Target, names};
use crate::dialect::Dialect::{self, Clickhouse, Duckdb, Postgres, Snowflake, Sqlite, Sqlserver, Trino};

const JSON_WALK: (&str, &str) = ("key value type atom id parent fullkey path", "json root rowid");

/// Table functions that read nothing but their arguments.
fn is_generator(dialect: Dialect, name: &str) -> bool {
    let listed = match dialect {
        Sqlite => "generate_series json_each json_tree jsonb_each jsonb_tree",
        Postgres => {
            "generate_series generate_subscripts json_array_elements json_array_elements_text json_each json_each_text \
             json_object_keys json_to_record json_to_recordset jsonb_array_elements jsonb_array_elements_text jsonb_each \
             jsonb_each_text jsonb_object_keys jsonb_path_query jsonb_to_record jsonb_to_recordset regexp_matches \
             regexp_split_to_table string_to_table unnest"
        }
        Duckdb => "generate_series json_each json_tree range unnest",
        Clickhouse => "generate_series generateseries numbers zeros",
        Trino => "sequence",
        Sqlserver => "generate_series string_split",
        Snowflake => "flatten generator split_to_table strtok_split_to_table",
        _ => "",
    };
    listed.split_ascii_whitespace().any(|generator| generator == name)
}

impl Resolver<'_> {
    pub(super) fn table(
        &mut self,
        name: &ObjectName,
        is_call: bool,
        is_filtered: bool,
        frame: &Frame<'_>,
    ) -> Resolved<Relation> {
        let mut parts = self.parts(name);
        let Some(own_name) = parts.last().cloned() else { return Ok(self.derived(Shape::UNKNOWN)) };
        let (word, written) = (own_name.value.to_ascii_lowercase(), names::spell(&parts));
        let place = parts[0].span.start;
        // In SQLite a call can also name a CTE or a virtual table. In T-SQL it can be a table with a hint.
        let may_be_table = !is_call || matches!(self.dialect, Sqlite | Sqlserver);
        if parts.len() == 1
            && may_be_table
            && let Some(shape) = self.cte(&own_name, frame)?
        {
            self.bind_table(place, Target::Cte);
            return Ok(Relation { name: Some(own_name), ..self.derived(shape) });
        }
        if self.dialect == Sqlite && word == "sqlite_master" {
            parts.splice(parts.len() - 1.., [Ident::new("sqlite_schema")]);
        }

        let index = names::find_table(self.dialect, self.catalog, &parts)
            .filter(|index| may_be_table && (self.is_visible)(*index));
        let relation = match index {
            Some(index) => self.catalogued(index, is_call)?,
            None if parts.len() == 1 && (is_call || self.dialect == Sqlite) && is_generator(self.dialect, &word) => {
                self.bind_table(place, Target::Generator);
                return Ok(Relation { name: Some(own_name), ..self.generator(&word) });
            }
            None => self.derived(Shape::UNKNOWN),
        };
        let name = index.map_or_else(|| own_name.value.clone(), |index| self.catalog.tables[index].info.name.clone());
        self.analysis.tables.push(TableUse { name, is_filtered, written, index });
        self.bind_table(place, index.map_or(Target::Unknown(parts), Target::Stored));
        let table = Some(self.analysis.tables.len() - 1);
        Ok(Relation { name: Some(own_name), table, place: index.map(|_| place), ..relation })
    }

    /// A recursive CTE is resolved several times, and only the first sees its first arm as the engine does.
    fn bind_table(&mut self, place: Location, target: Target) {
        self.bindings.tables.entry(place).or_insert(target);
    }

    fn catalogued(&mut self, index: usize, is_call: bool) -> Resolved<Relation> {
        let table = &self.catalog.tables[index];
        self.spend(4 * table.info.columns.len())?;
        let relation = self.stored.get(&index).cloned().unwrap_or_else(|| self.first_meeting(index));

        // A full-text query can name and search any column from inside its string.
        if !table.implicit_columns.is_empty() && (is_call || self.analysis.has_match) {
            self.imply("a full-text search", &relation.fields, Clause::From)?;
        }
        Ok(relation)
    }

    fn first_meeting(&mut self, index: usize) -> Relation {
        let table = &self.catalog.tables[index];
        let table_name: Arc<str> = table.info.name.as_str().into();
        let mut field = |name: &str| {
            let label: Arc<str> = name.into();
            let sources =
                self.number(ColumnName { table: table_name.clone(), column: label.clone(), index: Some(index) });
            // Most keys are spelt like their names, and then need no text of their own.
            let key = names::stored_key(self.dialect, name);
            let key = Some(if key == name { label.clone() } else { key.into() });
            Field { key, label: Some(label), copies: sources.clone(), is_stored: true, ..Field::computed(sources) }
        };
        let fields: Rc<[Field]> = table.columns_of_star().map(|column| field(&column.name)).collect();
        let mut implicit: Vec<Field> =
            table.implicit_columns.iter().chain(&table.outside_star).map(|name| field(name)).collect();
        if let Some(column) = table.rowid.as_deref() {
            let known = fields.iter().chain(&implicit).find(|known| known.label.as_deref() == Some(column));
            implicit.push(known.cloned().unwrap_or_else(|| field(column)).named("rowid".to_owned(), "rowid"));
        }
        let relation = Relation { fields, implicit: implicit.into(), ..Relation::default() };
        self.stored.entry(index).or_insert(relation).clone()
    }

    /// Only SQLite's have columns that depend on nothing.
    fn generator(&self, name: &str) -> Relation {
        let (listed, implicit) = match (self.dialect, name) {
            (Sqlite, "generate_series") => ("value", "start stop step rowid"),
            (Sqlite, _) => JSON_WALK,
            _ => return self.derived(Shape::UNKNOWN),
        };
        let fields = |names: &str| names.split(' ').map(|name| Field::default().named(name.to_owned(), name)).collect();
        Relation { fields: fields(listed), implicit: fields(implicit), ..Relation::default() }
    }
}
