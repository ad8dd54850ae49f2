//! Renames the values in ClickHouse's WITH.
//!
//! Such a name holds in every subquery, and wins over a column. In a sub-select, `WITH 7 AS tenant` would stand in
//! for the column that a filter tests.

use std::ops::ControlFlow;

use sqlparser::ast::{Expr, Query, visit_expressions};
use sqlparser::tokenizer::Token;

use super::{CTE_PREFIX, Confiner, unconfinable};
use crate::analysis::named_values;
use crate::analysis::tokens::{dotted_name, is_any};
use crate::call::Fault;

impl Confiner<'_> {
    pub(super) fn note_named_values(&mut self, query: &Query) {
        for (value, name) in named_values(query) {
            self.value_names.insert(name.value.clone());
            _ = visit_expressions(value, |part| {
                if let Expr::Named { name, .. } = part {
                    self.value_names.insert(name.value.clone());
                }
                ControlFlow::<()>::Continue(())
            });
        }
    }

    /// Gives each a new name, wherever it is defined or used.
    pub(super) fn rename_values(&mut self) -> Result<(), Fault> {
        if self.value_names.is_empty() {
            return Ok(());
        }
        let (input, tokens) = (self.input, self.editor.tokens);
        for (table, access) in input.bindings().tables.keys().filter_map(|place| input.stored(*place)) {
            let mut names = table.info.columns.iter().map(|column| &column.name);
            if let Some(name) = names.find(|name| access.shows(name) && self.value_names.contains(*name)) {
                return Err(unconfinable(&format!("a value in WITH with the name of the column {name}")));
            }
        }
        let mut parts_left = 0;
        for (place, token) in tokens.iter().enumerate() {
            let Token::Word(word) = &token.token else { continue };
            if input.bindings().columns.contains_key(&token.span.start) {
                parts_left = dotted_name(&tokens[place..]).len();
            }
            let is_defined = place > 0 && is_any(&tokens[place - 1], "as");
            if (is_defined || parts_left > 0) && self.value_names.contains(&word.value) {
                self.editor.replace(place..=place, input.dialect.quote(&format!("{CTE_PREFIX}{}", word.value)));
            }
            parts_left = parts_left.saturating_sub(1);
        }
        Ok(())
    }
}
