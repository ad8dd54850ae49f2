//! Turns the operator's row filters into conditions, with the caller's attributes as values.

use std::collections::BTreeSet;
use std::sync::Arc;

use sqlparser::tokenizer::{Token, TokenWithSpan, Whitespace};

use super::{syntax, text};
use crate::analysis::tokenize;
use crate::analysis::tokens::{is_at, word};
use crate::call::Fault;
use crate::dialect::Dialect;
use crate::gates::Visibility;
use crate::input::{Attribute, Attributes};

/// A statement that holds a table's filters and nothing of the caller's, and gives no row.
///
/// It must compile before the filters are used. Inside the caller's query, a name that the table lacks
/// would bind to a column of the caller's making.
#[derive(Clone)]
pub(crate) struct Probe {
    /// The table's place in the catalog.
    pub(crate) table: Option<usize>,
    pub(crate) name: String,
    pub(crate) sql: Arc<str>,
    /// The places of the tables that the filters may read.
    pub(crate) reads: BTreeSet<usize>,
}

impl Probe {
    /// One for each filtered table, for `doctor`. Without `attributes`, NULL stands for each.
    pub(crate) fn all(
        visibility: &Visibility,
        dialect: Dialect,
        attributes: Option<&Attributes>,
    ) -> impl Iterator<Item = Result<Self, Fault>> {
        visibility.whole.tables.iter().enumerate().filter_map(move |(index, table)| {
            let filters = &visibility.access(index).filter(|access| !access.filters.is_empty())?.filters;
            let name = table.info.qualified_name();
            let filter = Filter::new(&name, filters, dialect, attributes);
            Some(filter.map(|filter| filter.probe(Some(index), name, &table.full_name(dialect), visibility)))
        })
    }

    /// The refusal for a filter that cannot be applied. It tells nothing about the filter.
    pub(crate) fn failure(table: &str, cause: &str) -> Fault {
        let reason = "a row filter of this datasource cannot be applied to this call";
        Fault::misconfigured(reason, format!("the row filter for {table} cannot be applied: {cause}"))
    }
}

/// All filters of one table, as one condition.
pub(super) struct Filter {
    pub(super) condition: String,
    words: BTreeSet<String>,
}

impl Filter {
    pub(super) fn new(
        table: &str,
        filters: &[Arc<str>],
        dialect: Dialect,
        attributes: Option<&Attributes>,
    ) -> Result<Self, Fault> {
        let mut words = BTreeSet::new();
        let conditions: Result<Vec<_>, _> =
            filters.iter().map(|filter| fill(filter, dialect, attributes, &mut words)).collect();
        Ok(Self { condition: conditions.map_err(|cause| Probe::failure(table, &cause))?.join(" AND "), words })
    }

    pub(super) fn probe(&self, table: Option<usize>, name: String, from: &str, visibility: &Visibility) -> Probe {
        let sql = format!("SELECT 1 AS probe FROM {from} WHERE {} AND 1 = 0", self.condition).into();
        let reads = self.words.iter().flat_map(|word| visibility.whole.named(word)).chain(table).collect();
        Probe { table, name, sql, reads }
    }
}

/// Gives the filter in parentheses that nothing in it can close, and without comments.
fn fill(
    filter: &str,
    dialect: Dialect,
    attributes: Option<&Attributes>,
    words: &mut BTreeSet<String>,
) -> Result<String, String> {
    let tokens = tokenize(filter, dialect).map_err(|error| error.to_string())?;
    // Not every dialect has this word.
    if filter.trim().eq_ignore_ascii_case("false") {
        return Ok("(1 = 0)".to_owned());
    }
    let bytes = text::byte_ranges(filter, &tokens);
    let (mut condition, mut depth, mut place) = (String::new(), 0_usize, 0);
    while let Some(token) = tokens.get(place) {
        if let Some(name) = attribute_at(&tokens[place..]) {
            let value = attributes
                .map_or(Ok(&Attribute::List(Vec::new())), |attributes| attributes.get(name))
                .map(|value| syntax::attribute(dialect, value));
            condition += &format!(" {} ", value?);
            place += 3;
            continue;
        }
        let is_name_or_call = is_at(&tokens, place + 1, &Token::LParen) || condition.ends_with('.');
        let spelling = match &token.token {
            Token::Whitespace(Whitespace::SingleLineComment { .. } | Whitespace::MultiLineComment(_)) => {
                Some(" ".to_owned())
            }
            Token::Word(name) => {
                words.insert(name.value.clone());
                match name.quote_style {
                    Some('"') if dialect == Dialect::Sqlite => Some(dialect.quote(&name.value)),
                    None if !is_name_or_call => syntax::unshadowable(dialect, &name.value),
                    _ => None,
                }
            }
            Token::LParen => {
                depth += 1;
                None
            }
            Token::RParen => {
                depth = depth.checked_sub(1).ok_or("it closes a parenthesis that it has not opened")?;
                None
            }
            Token::SemiColon | Token::Placeholder(_) => {
                return Err(format!("it must be one condition, without {token}"));
            }
            _ => None,
        };
        condition += spelling.as_deref().unwrap_or(&filter[bytes[place].clone()]);
        place += 1;
    }
    if depth > 0 { Err("it leaves a parenthesis open".to_owned()) } else { Ok(format!("({})", condition.trim())) }
}

fn attribute_at(tokens: &[TokenWithSpan]) -> Option<&str> {
    let is_in_braces = is_at(tokens, 0, &Token::LBrace) && is_at(tokens, 2, &Token::RBrace);
    word(tokens.get(1)?).filter(|name| is_in_braces && Attributes::is_name(name))
}
