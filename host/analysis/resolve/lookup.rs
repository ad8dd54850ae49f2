//! Finds what the name of a column stands for.

use std::rc::Rc;

use sqlparser::ast::Ident;

use super::frame::{Field, Frame, Layer, Names, Relation};
use super::references::Candidates;
use super::{Resolved, Resolver};
use crate::analysis::{Clause, ColumnName, Mention, Origin, Role, names};
use crate::dialect::Dialect::{Bigquery, Clickhouse, Duckdb, Mysql, Postgres, Sqlite, Trino};

const ROWID_NAMES: &[&str] = &["rowid", "oid", "_rowid_"];

/// Written like columns in `DATEADD(day, …)` and `DATE_TRUNC(d, MONTH)`.
const DATE_PARTS: &[&str] = &[
    "d",
    "date",
    "day",
    "dayofweek",
    "dayofyear",
    "days",
    "dd",
    "dw",
    "dy",
    "hh",
    "hour",
    "hours",
    "isoweek",
    "isoyear",
    "m",
    "mi",
    "microsecond",
    "millisecond",
    "minute",
    "minutes",
    "mm",
    "month",
    "months",
    "ms",
    "nanosecond",
    "qq",
    "quarter",
    "second",
    "seconds",
    "ss",
    "week",
    "weekday",
    "wk",
    "ww",
    "year",
    "years",
    "yy",
    "yyyy",
];

/// All that a name may stand for.
#[derive(Default)]
struct Binding {
    field: Field,
    is_found: bool,
    /// One entry for each candidate. None is anything but a table's column.
    origins: Vec<Option<Origin>>,
    source: Candidates,
}

impl Binding {
    fn add<'a>(&mut self, fields: impl IntoIterator<Item = &'a Field>) -> bool {
        let before = self.origins.len();
        for field in fields {
            if (&field.copies, &field.feeds) != (&self.field.copies, &self.field.feeds) {
                self.source = Candidates::Several;
            }
            self.add_from(None, field);
        }
        self.origins.len() > before
    }

    fn add_from(&mut self, origin: Option<Origin>, field: &Field) {
        self.field.merge(field);
        self.is_found = true;
        self.origins.push(origin);
    }

    fn certain_origin(&self) -> Option<Origin> {
        match &*self.origins {
            [only] => only.clone(),
            _ => None,
        }
    }
}

impl Resolver<'_> {
    /// Resolves and records one use of a column, whose name may be qualified or go on into a struct.
    pub(super) fn column(&mut self, name: &[Ident], frame: &Frame<'_>, clause: Clause, role: Role) -> Resolved<Field> {
        self.use_name(name, frame, clause, role, matches!(name, [bare] if self.has_other_meaning(bare)))
    }

    /// For a word that is a column only if there is one of that name.
    pub(super) fn possible_column(&mut self, name: &Ident, frame: &Frame<'_>, clause: Clause) -> Resolved<Field> {
        self.use_name(std::slice::from_ref(name), frame, clause, Role::Evaluated, true)
    }

    fn use_name(
        &mut self,
        name: &[Ident],
        frame: &Frame<'_>,
        clause: Clause,
        role: Role,
        is_optional: bool,
    ) -> Resolved<Field> {
        let mut binding = self.bind(name, frame, clause)?;
        if matches!(self.dialect, Duckdb | Bigquery | Trino | Clickhouse) {
            for length in 1..name.len().min(4) {
                let whole = self.bind(&name[..length], frame, clause)?;
                self.record(&whole.field, clause, Role::Evaluated)?;
                binding.add(whole.is_found.then_some(&whole.field));
            }
        }
        if name.first().is_some_and(|first| self.analysis.value_names.contains(&self.key(first))) {
            binding.add([&Field::default()]);
        }
        if let ([bare], Sqlite, false) = (name, self.dialect, binding.is_found) {
            self.analysis.taken_as_text.extend((bare.quote_style == Some('"')).then(|| bare.value.clone()));
        }
        self.record(&binding.field, clause, role)?;
        let columns = (binding.is_found || is_optional).then(|| self.names_of(&binding.field.copies));
        self.analysis.mentions.push(Mention::Named(names::spell(name), columns));
        self.note_binding(name, &binding);
        self.note_reference(name, &binding.source, &binding.field)?;

        if let [bare] = name
            && let Some(relations) = self.whole_row(bare, frame)
        {
            if let [Relation { place: Some(table), .. }] = *relations
                && !binding.is_found
            {
                self.bindings.rows.insert(bare.span.start, *table);
            }
            let row: Vec<Field> = relations.iter().flat_map(|relation| relation.fields.iter().cloned()).collect();
            // Without a column of that name it was the row all along.
            if let Some(Mention::Named(_, columns)) = self.analysis.mentions.last_mut() {
                columns.get_or_insert_default();
            }
            binding.field.feeds.add(&self.imply("a whole-row reference", &row, clause)?);
        }
        Ok(binding.field)
    }

    fn note_binding(&mut self, name: &[Ident], binding: &Binding) {
        let (Some(first), Some(last)) = (name.first(), name.last()) else { return };
        let (origins, origin) = (self.bindings.columns.entry(first.span.start).or_default(), binding.certain_origin());
        if !origins.contains(&origin) {
            origins.push(origin);
        }
        // Where `t` has no such column, `t.name` is the call `name(t)`.
        if self.dialect == Postgres && name.len() > 1 && binding.origins.is_empty() {
            self.analysis.note_implied_call(self.key(last));
        }
    }

    fn origin(&self, relation: &Relation, field: &Field) -> Option<Origin> {
        let column = self.columns[field.copies.iter().next()? as usize].column.clone();
        Some(Origin { table: relation.place?, column })
    }

    fn has_other_meaning(&self, name: &Ident) -> bool {
        let word = name.value.to_ascii_lowercase();
        match (self.dialect, name.quote_style) {
            // Text in double quotes is a string, if it is not a column.
            (Sqlite, Some(quote)) => quote == '"',
            (Sqlite, None) => {
                matches!(&*word, "true" | "false" | "current_date" | "current_time" | "current_timestamp")
            }
            (Postgres, _) | (_, Some(_)) => false,
            _ => word.starts_with('@') || DATE_PARTS.contains(&&*word) || self.analysis.functions.contains(&word),
        }
    }

    fn bind(&mut self, name: &[Ident], frame: &Frame<'_>, clause: Clause) -> Resolved<Binding> {
        let mut binding = Binding::default();
        let Some((column, qualifier)) = name.split_last() else { return Ok(binding) };
        for frame in frame.layers() {
            self.spend(1)?;
            match frame.layer {
                Layer::Names(names) if self.bind_in(names, qualifier, column, clause, &mut binding)? => break,
                Layer::Wall => break,
                Layer::Definition(_) if self.dialect != Postgres => self.free_names.push((column.clone(), clause)),
                _ => {}
            }
        }
        Ok(binding)
    }

    /// True if the engine is sure to look no further out.
    fn bind_in(
        &mut self,
        names: Names<'_>,
        qualifier: &[Ident],
        column: &Ident,
        clause: Clause,
        binding: &mut Binding,
    ) -> Resolved<bool> {
        let key = self.key(column);
        let could_be_generated = names::could_be_generated(self.dialect, &key);
        let (mut is_settled, mut has_column) = (false, false);
        let open_tables: Vec<usize> =
            names.relations.iter().filter(|relation| relation.is_open).filter_map(|relation| relation.table).collect();
        for relation in names.relations {
            self.spend(1 + relation.fields.len() / 16)?;
            let Some(is_surely_meant) = self.qualifies(qualifier, relation) else { continue };
            let matching = || relation.fields.iter().filter(|field| field.is(&key));
            let is_sure = is_surely_meant && matching().any(|field| !field.may_be_renamed || !could_be_generated);
            for field in matching() {
                binding.source.add(relation, field.label.as_ref());
                binding.add_from(self.origin(relation, field), field);
                has_column = true;
            }
            // Only these two go on outwards when the named table lacks the column.
            is_settled |=
                is_sure || (is_surely_meant && !qualifier.is_empty() && !matches!(self.dialect, Sqlite | Mysql));

            if could_be_generated {
                binding.add(relation.fields.iter().filter(|field| field.may_be_renamed));
            }
            if let Some(implicit) = relation.implicit.iter().find(|field| field.is(&key) || is_rowid(field, &key))
                && matching().next().is_none()
            {
                let origin = self.origin(relation, implicit);
                self.bindings.implicit.extend(origin.clone().map(|origin| (column.clone(), origin)));
                binding.source.add(relation, origin.as_ref().map(|origin| &origin.column).or(implicit.label.as_ref()));
                binding.add_from(origin, implicit);
                if self.dialect == Sqlite && !implicit.is(ROWID_NAMES[0]) {
                    self.imply("a virtual table's own column", &relation.fields, clause)?;
                }
            }
            if relation.is_open && !has_column {
                binding.is_found = true;
                binding.source.add(relation, Some(&column.value.as_str().into()));
                if let Some(table) = relation.table.filter(|_| !qualifier.is_empty() || open_tables.len() == 1) {
                    let table = self.analysis.tables[table].name.as_str().into();
                    let sources = self.presume(ColumnName { table, column: column.value.as_str().into(), index: None });
                    binding.add_from(None, &Field { copies: sources.clone(), ..Field::computed(sources) });
                }
            }
        }
        if qualifier.is_empty() && (names.aliases_compete || !is_settled) {
            self.spend(names.aliases.len() / 16)?;
            let may_be_meant = |field: &&Field| {
                field.is(&key) || (could_be_generated && field.key.is_none() && self.dialect != Sqlite)
            };
            // An alias for the very column that was found is no further candidate.
            let found = binding.certain_origin().map(|_| binding.field.copies.clone());
            let is_other =
                |field: &&Field| found.as_ref().is_none_or(|found| field.copies != *found || field.feeds != *found);
            binding.add(names.aliases.iter().filter(may_be_meant).filter(is_other));
        }
        // The server may ignore accents, and so find a column here that we do not.
        let may_match_loosely = names::depends_on_server(self.dialect) && !key.is_ascii();
        Ok((is_settled || may_match_loosely) && !names.may_be_unseen)
    }

    /// None if `qualifier` does not name `relation`, and false if it only may.
    pub(super) fn qualifies(&self, qualifier: &[Ident], relation: &Relation) -> Option<bool> {
        let Some((written, schema)) = qualifier.split_last() else { return Some(true) };
        let name = relation.name.as_ref().filter(|name| self.key(name) == self.key(written));
        if name.is_none() && self.dialect == Clickhouse {
            // ClickHouse also knows an aliased table by its own name.
            return relation.table.filter(|table| self.analysis.tables[*table].name == written.value).map(|_| false);
        }
        name.map(|name| schema.is_empty() && (name.value == written.value || !names::depends_on_server(self.dialect)))
    }

    /// The relations that a bare name may stand for, in dialects where rows are values.
    fn whole_row<'f>(&self, name: &Ident, frame: &'f Frame<'f>) -> Option<Vec<&'f Relation>> {
        if !matches!(self.dialect, Postgres | Duckdb | Bigquery) {
            return None;
        }
        let key = self.key(name);
        let mut rows = None;
        for frame in frame.layers() {
            let Layer::Names(names) = frame.layer else { continue };
            let is_column = names.relations.iter().any(|relation| relation.fields.iter().any(|field| field.is(&key)));
            // In BigQuery the row wins.
            if is_column && !names.may_be_unseen && self.dialect != Bigquery {
                break;
            }
            for relation in
                names.relations.iter().filter(|relation| self.qualifies(std::slice::from_ref(name), relation).is_some())
            {
                rows.get_or_insert_with(Vec::new).push(relation);
            }
        }
        rows
    }

    pub(super) fn remember(&mut self, fields: &Rc<[Field]>) {
        self.all_fields.push(fields.clone());
    }

    /// SQLite pastes a CTE in where it is used, so a name that the CTE's own tables lack can bind to
    /// a column around any such place. Such a name is taken to use every field of that name.
    pub(super) fn bind_free_names(&mut self) -> Resolved<()> {
        let all_fields = std::mem::take(&mut self.all_fields);
        for (name, clause) in std::mem::take(&mut self.free_names) {
            let key = self.key(&name);
            let could_be_generated = names::could_be_generated(self.dialect, &key);
            self.spend(all_fields.iter().map(|fields| 1 + fields.len() / 16).sum())?;
            let may_be_meant = |field: &&Field| {
                field.is(&key) || is_rowid(field, &key) || (could_be_generated && field.may_be_renamed)
            };
            let merged = Field::merge_all(all_fields.iter().flat_map(|fields| fields.iter()).filter(may_be_meant));
            self.record(&merged, clause, Role::Evaluated)?;
            self.analysis.mentions.push(Mention::Named(names::spell(&[name]), Some(self.names_of(&merged.copies))));
        }
        Ok(())
    }
}

fn is_rowid(field: &Field, key: &str) -> bool {
    field.is(ROWID_NAMES[0]) && ROWID_NAMES.contains(&key)
}
