//! Keeps references to a table working where a sub-select stands in for it.

use std::collections::HashMap;

use sqlparser::tokenizer::Token;

use super::Confiner;
use crate::analysis::names;
use crate::analysis::tokens::{dotted_name, is_at};
use crate::call::Fault;
use crate::dialect::Dialect::{Clickhouse, Postgres};

impl Confiner<'_> {
    /// A sub-select is in no schema, so `schema.table.column` becomes `table.column`.
    pub(super) fn drop_schemas(&mut self) {
        let (input, tokens) = (self.input, self.editor.tokens);
        let mut subselects = HashMap::new();
        for (place, (table, _)) in
            self.replaced.iter().filter_map(|place| Some((place, input.replaced_by_subselect(*place)?)))
        {
            let key = [&table.schema, &table.info.name].map(|name| names::stored_key(input.dialect, name));
            subselects.entry(key).or_insert_with(|| self.renamed.contains(place).then(|| self.name_with_schema(table)));
        }
        let is_dot = |place: usize| is_at(tokens, place, &Token::Period);
        for start in (0..tokens.len()).filter(|start| !is_dot(start.wrapping_sub(1)) && is_dot(start + 3)) {
            if self.replaced.contains(&tokens[start].span.start) {
                continue;
            }
            // The database's name may come first.
            for (skipped, pair) in dotted_name(&tokens[start..]).windows(2).enumerate().take(2) {
                let (key, own) =
                    ([&pair[0], &pair[1]].map(|name| names::key(input.dialect, name)), start + 2 * skipped + 2);
                if let Some(new_name) = subselects.get(&key).filter(|_| is_dot(own + 1)) {
                    let name = new_name.clone().unwrap_or_else(|| self.editor.written(own..=own).to_owned());
                    self.editor.replace(start..=own, name);
                }
            }
        }
    }

    /// ClickHouse also knows an aliased table by its own name, which a sub-select lacks.
    pub(super) fn qualify_by_aliases(&mut self) -> Result<(), Fault> {
        let input = self.input;
        for (reference, origins) in input.bindings().columns.iter().filter(|_| input.dialect == Clickhouse) {
            let [Some(origin)] = &**origins else { continue };
            let start = self.editor.starting_at(*reference)?;
            if let Some(alias) = self.aliases.get(&origin.table)
                && let parts @ 2.. = dotted_name(&self.editor.tokens[start..]).len()
            {
                self.editor.replace(start..=start + 2 * parts - 4, Clickhouse.quote(alias));
            }
        }
        Ok(())
    }

    /// In PostgreSQL a table's row has named fields, and that of a sub-select has none.
    pub(super) fn keep_row_types(&mut self) -> Result<(), Fault> {
        let input = self.input;
        for (reference, place) in input.bindings().rows.iter().filter(|_| input.dialect == Postgres) {
            if let Some((table, access)) = input.replaced_by_subselect(*place)
                && access.shows_all_of(table)
                && table.outside_star.is_empty()
            {
                // Through text, since a direct cast turns the NULL of an outer join into a row of NULLs.
                let token = self.editor.starting_at(*reference)?;
                let cast = format!("{}::text::{}", self.editor.written(token..=token), table.full_name(Postgres));
                self.editor.replace(token..=token, cast);
            }
        }
        Ok(())
    }
}
