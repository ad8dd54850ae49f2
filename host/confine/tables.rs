//! Replaces each name of a table or CTE.

use std::ops::RangeInclusive;

use sqlparser::ast::{Ident, ObjectName, TableAlias, TableFactor};
use sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use super::filter::Filter;
use super::{CTE_PREFIX, Confiner, subselect, unconfinable};
use crate::analysis::tokens::{closing, is_any, is_at, starts_with};
use crate::analysis::{Target, names};
use crate::call::Fault;
use crate::dialect::Dialect::{self, Bigquery, Clickhouse, Mysql, Postgres, Sqlite, Sqlserver};
use crate::envelope::Refusal;
use crate::gates::Access;
use crate::schema::Table;

/// T-SQL's hints that say only how to lock.
const LOCKING_HINTS: &str = "nolock nowait paglock readcommitted readpast readuncommitted rowlock";
const SAMPLING_WORDS: &str = "tablesample system bernoulli percent rows repeatable";

/// One place where a table is named.
struct Site<'s> {
    place: Location,
    /// The tokens of its name.
    name: RangeInclusive<usize>,
    /// None for `x IN t` and `TABLE t`.
    factor: Option<&'s TableFactor>,
    alias: Option<&'s TableAlias>,
}

impl Confiner<'_> {
    pub(super) fn rename_cte(&mut self, name: &Ident) -> Result<(), Fault> {
        let token = self.editor.starting_at(name.span.start)?;
        self.editor.replace(token..=token, self.cte_name(name));
        Ok(())
    }

    fn cte_name(&self, name: &Ident) -> String {
        self.input.dialect.quote(&format!("{CTE_PREFIX}{}", names::key(self.input.dialect, name)))
    }

    pub(super) fn replace_table(&mut self, name: &ObjectName, factor: Option<&TableFactor>) -> Result<(), Fault> {
        let (input, parts) = (self.input, name.0.iter().filter_map(|part| part.as_ident()).collect::<Vec<_>>());
        let (Some(first), Some(last)) = (parts.first(), parts.last()) else { return Err(Refusal::misjudged().into()) };
        let (place, alias) = (first.span.start, factor.and_then(|factor| alias_of(factor, input.dialect)));
        let site = Site {
            place,
            name: self.editor.starting_at(place)?..=self.editor.ending_at(last.span.end)?,
            factor,
            alias,
        };
        self.replaced.insert(place);
        match input.bindings().tables.get(&place).ok_or_else(Refusal::misjudged)? {
            Target::Generator => Ok(()),
            Target::Cte => {
                self.editor.replace(site.name.clone(), self.cte_name(last));
                if factor.is_some() && alias.is_none() && !self.follows(&site, "table") {
                    self.editor.append(*site.name.end(), &format!(" AS {}", self.own_name(&site, last)));
                }
                Ok(())
            }
            Target::Stored(index) => {
                let (table, access) = input.stored(place).ok_or_else(Refusal::misjudged)?;
                let database = input.visibility.whole.database.as_ref().filter(|_| parts.len() > 2);
                let database = database.map(|name| input.dialect.quote(name) + ".").unwrap_or_default();
                let full_name = database + &table.full_name(input.dialect);
                if !subselect::is_needed(table, access, input) {
                    self.editor.replace(site.name, full_name);
                    return Ok(());
                }
                let alias = match self.renamed.contains(&place) {
                    true => self.name_with_schema(table),
                    false => self.own_name(&site, last),
                };
                self.put_subselect(&site, Some(*index), full_name, access, &alias)
            }
            Target::Unknown(parts) => {
                let access =
                    input.visibility.uncatalogued_access(&names::spell(parts)).ok_or_else(Refusal::misjudged)?;
                let written = self.editor.written(site.name.clone()).to_owned();
                match access.is_whole() {
                    true => Ok(()),
                    false => self.put_subselect(&site, None, written, access, &self.own_name(&site, last)),
                }
            }
        }
    }

    /// The last part of the name as it was written, by which the caller's query knows the table.
    fn own_name(&self, site: &Site<'_>, last: &Ident) -> String {
        match self.input.dialect {
            // One pair of backticks can hold a whole path.
            Bigquery => Bigquery.quote(last.value.rsplit('.').next().unwrap_or_default()),
            _ => self.editor.written(*site.name.end()..=*site.name.end()).to_owned(),
        }
    }

    pub(super) fn name_with_schema(&self, table: &Table) -> String {
        self.input.dialect.quote(&format!("{}.{}", table.schema, table.info.name))
    }

    fn follows(&self, site: &Site<'_>, keyword: &str) -> bool {
        site.name.start().checked_sub(1).is_some_and(|before| is_any(&self.editor.tokens[before], keyword))
    }

    fn put_subselect(
        &mut self,
        site: &Site<'_>,
        index: Option<usize>,
        table: String,
        access: &Access,
        alias: &str,
    ) -> Result<(), Fault> {
        let (input, is_filtered) = (self.input, !access.filters.is_empty());
        match site.factor {
            Some(TableFactor::Table { partitions, .. }) if !partitions.is_empty() => {
                return Err(unconfinable("choosing a partition"));
            }
            Some(TableFactor::Table { args: None, .. }) | None => {}
            Some(_) => return Err(unconfinable("a table with arguments")),
        }
        // MySQL scores a row by the words of all rows. SQLite can search only the table itself.
        let is_virtual = input.stored(site.place).is_some_and(|(table, _)| !table.implicit_columns.is_empty());
        if input.analysis.has_match && (is_virtual || (is_filtered && input.dialect == Mysql)) {
            return Err(unconfinable("a full-text search in this table"));
        }

        let (mut tokens, mut from) = (site.name.clone(), table.clone());
        if input.dialect == Postgres && self.follows(site, "only") {
            (tokens, from) = (tokens.start() - 1..=*tokens.end(), format!("ONLY {from}"));
        } else if input.dialect == Postgres && is_at(self.editor.tokens, tokens.end() + 1, &Token::Mul) {
            tokens = *tokens.start()..=tokens.end() + 1;
        }
        if site.factor.is_some() {
            from += &self.take_modifiers(site, *tokens.end(), is_filtered)?;
        }

        let mut condition = None;
        if is_filtered {
            let name =
                index.map_or_else(|| table.clone(), |index| input.visibility.whole.tables[index].info.qualified_name());
            let filter = Filter::new(&name, &access.filters, input.dialect, Some(input.attributes))?;
            if self.probes.iter().all(|probe| probe.name != name) {
                self.probes.push(filter.probe(index, name, &table, input.visibility));
            }
            condition = Some(filter.condition + &self.barrier.conditions_on(site.place, input)?);
        }
        // MySQL's JSON_TABLE cannot read a sub-select that was merged into the query.
        let has_barrier = (is_filtered && self.barrier.is_needed) || self.has_json_table;
        let mut text = subselect::write(input, site.place, &from, condition.as_deref(), has_barrier);
        let is_statement =
            tokens.start().checked_sub(1).is_some_and(|before| is_any(&self.editor.tokens[before], "table"));
        if is_statement {
            (tokens, text) = (tokens.start() - 1..=*tokens.end(), format!("SELECT * FROM {text}"));
        }
        if site.alias.is_none() && (site.factor.is_some() || is_statement) {
            text += &format!(" AS {alias}");
        }
        self.aliases.extend(site.alias.map(|alias| (site.place, alias.name.value.clone())));
        self.editor.replace(tokens, text);
        Ok(())
    }

    /// Removes what follows the name and alias but holds only for a table, and gives it for the sub-select.
    /// It can name no column, since it will stand where hidden ones are within reach.
    fn take_modifiers(&mut self, site: &Site<'_>, name_end: usize, is_filtered: bool) -> Result<String, Fault> {
        let (tokens, dialect) = (self.editor.tokens, self.input.dialect);
        let mut next = match site.alias {
            Some(alias) => {
                let end = self.editor.ending_at(alias.name.span.end)?;
                closing(tokens, end + 1).filter(|_| !alias.columns.is_empty()).unwrap_or(end) + 1
            }
            None => name_end + 1,
        };
        let mut modifiers = String::new();
        loop {
            let rest = &tokens[next..];
            let is_sample = rest.first().is_some_and(|token| is_any(token, "sample tablesample"));
            let length = match dialect {
                // Which rows a sample has depends on where all rows lie, and in ClickHouse on a key that may be hidden.
                _ if is_sample && (is_filtered || dialect == Clickhouse) => {
                    return Err(unconfinable("a sample of this table"));
                }
                Postgres | Sqlserver | Bigquery if is_sample => length_of_plain(rest, SAMPLING_WORDS),
                Sqlite if starts_with(rest, "not indexed") => 2,
                Clickhouse if starts_with(rest, "final") => 1,
                Sqlserver if starts_with(rest, "with") => length_of_plain(&rest[1..], LOCKING_HINTS) + 1,
                _ => return Ok(modifiers),
            };
            if length == 0 || (length == 1 && dialect != Clickhouse) {
                return Err(unconfinable("this hint or sample"));
            }
            modifiers += &format!(" {}", self.editor.written(next..=next + length - 1));
            self.editor.replace(next..=next + length - 1, String::new());
            next += length;
        }
    }
}

/// The parser takes ClickHouse's FINAL for an alias.
pub(super) fn alias_of(factor: &TableFactor, dialect: Dialect) -> Option<&TableAlias> {
    let (TableFactor::Table { alias, .. }
    | TableFactor::Function { alias, .. }
    | TableFactor::TableFunction { alias, .. }
    | TableFactor::Derived { alias, .. }) = factor
    else {
        return None;
    };
    let is_final = |alias: &TableAlias| {
        dialect == Clickhouse
            && !alias.explicit
            && alias.name.quote_style.is_none()
            && alias.name.value.eq_ignore_ascii_case("final")
    };
    alias.as_ref().filter(|alias| !is_final(alias))
}

/// How many tokens are these words, and parentheses that hold only those and numbers.
fn length_of_plain(tokens: &[TokenWithSpan], words: &str) -> usize {
    let is_plain = |token: &TokenWithSpan| match token.token {
        Token::Number(..) | Token::Comma => true,
        _ => is_any(token, words),
    };
    let mut length = 0;
    loop {
        match closing(tokens, length) {
            Some(end) if tokens[length + 1..end].iter().all(is_plain) => length = end + 1,
            None if tokens.get(length).is_some_and(|token| is_any(token, words)) => length += 1,
            _ => return length,
        }
    }
}
