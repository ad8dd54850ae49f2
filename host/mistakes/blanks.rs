//! Fills the blanks of a reason, only ever with what the caller wrote or may see.

use sqlparser::tokenizer::Token;

use super::KNOWN;
use super::pattern::Captures;
use crate::analysis::tokenize;
use crate::engine::Function;
use crate::schema::{Catalog, TableInfo, Written, is_written_in, one_of, own_part_of, words};
use crate::text::{LONGEST_NAME, cut, nearest};

const MOST_SIGNATURES: usize = 8;
const MOST_LABELS: usize = 50;

/// All that a reason may be built from.
pub(crate) struct Knowledge<'a> {
    pub(crate) written: Written<'a>,
    /// What the caller may see.
    pub(crate) catalog: &'a Catalog,
    /// Those among its tables that the SQL names, with their details.
    pub(crate) tables: &'a [TableInfo],
    /// The engine's own that the caller may call.
    pub(crate) functions: &'a [Function],
}

impl Knowledge<'_> {
    /// `mistakes.toml` says what each blank is.
    pub(super) fn fill(&self, blank: &str, captures: &Captures, offset: Option<usize>) -> Option<String> {
        let captured = |blank: &str| captures.get(blank).map(|text| text.trim_matches(['"', '\'', '`']));
        let name = || own_part_of(captured("name")?, self.written.sql);
        match blank {
            "name" => name(),
            "text" => self.literal(captured(blank)?),
            "type" | "type2" | "types" => self.types(captured(blank)?),
            "token" => self.token_at(offset?),
            "qualified" => self.qualified(&name()?),
            "nearest" => self.nearest_functions(&name()?),
            "signatures" => self.signatures(&name()?),
            "labels" => self.labels(captured("type")),
            _ => None,
        }
    }

    /// Whether the SQL has these tokens in a row.
    pub(super) fn is_written(&self, form: &str, captures: &Captures) -> bool {
        let Ok(tokens) = tokenize(self.written.sql, self.written.dialect) else { return false };
        let tokens: Vec<&Token> =
            tokens.iter().map(|token| &token.token).filter(|token| !matches!(token, Token::Whitespace(_))).collect();
        let fits = |(wanted, token): (&&str, &&Token)| match (*wanted, token) {
            ("{name}", Token::Word(word)) => {
                captures.get("name").is_some_and(|name| name.eq_ignore_ascii_case(&word.value))
            }
            _ => wanted.split('|').any(|choice| choice.eq_ignore_ascii_case(&token.to_string())),
        };
        let wanted: Vec<&str> = form.split(' ').collect();
        tokens.windows(wanted.len()).any(|row| wanted.iter().zip(row).all(fits))
    }

    fn literal(&self, text: &str) -> Option<String> {
        Some(format!("'{text}'")).filter(|quoted| quoted.len() <= LONGEST_NAME && self.written.sql.contains(quoted))
    }

    /// Leaves out lengths, and an enum's labels.
    fn types(&self, text: &str) -> Option<String> {
        let is_declared = |word: &str| {
            let columns = self.catalog.tables.iter().flat_map(|table| &table.info.columns);
            columns.filter_map(|column| column.declared_type.as_deref()).flat_map(words).any(|known| known == word)
        };
        let is_known = |word: &str| {
            KNOWN.types.split_ascii_whitespace().any(|known| known.eq_ignore_ascii_case(word))
                || is_written_in(word, self.written.sql)
                || is_declared(word)
        };
        let text = without_arguments(text)
            .replace('`', "")
            .replace("_LITERAL", " literal")
            .replace("unknown", "string literal");
        let is_plain =
            text.len() <= 2 * LONGEST_NAME && text.chars().all(|c| c.is_alphanumeric() || "_ ,.()[]\"".contains(c));
        (is_plain && words(&text).all(is_known)).then_some(text)
    }

    fn token_at(&self, offset: usize) -> Option<String> {
        let rest = self.written.sql.get(offset..)?;
        let tokens = tokenize(rest, self.written.dialect).ok()?;
        let token = tokens.first().filter(|token| !matches!(token.token, Token::Whitespace(_)))?;
        Some(cut(&token.to_string(), LONGEST_NAME).to_owned())
    }

    fn qualified(&self, name: &str) -> Option<String> {
        let holders =
            self.written.tables(self.catalog).into_iter().filter_map(|table| Some((table, table.column(name)?)));
        one_of(holders.flat_map(|(table, column)| self.written.qualify(table, column)))
    }

    /// What this engine calls that function of another, or else those that are spelt like it.
    fn nearest_functions(&self, name: &str) -> Option<String> {
        let name = name.rsplit('.').next()?;
        let common =
            KNOWN.functions.get(&self.written.dialect).into_iter().flat_map(|list| list.split_ascii_whitespace());
        let names: Vec<&str> = self.functions.iter().map(|function| &*function.name).chain(common).collect();
        let groups = KNOWN.synonyms.iter().filter(|group| group.split(' ').any(|word| word.eq_ignore_ascii_case(name)));
        let synonyms = groups.flat_map(|group| group.split(' ')).filter(|word| names.contains(word));
        let spelt_alike = || nearest(name, names.iter().map(|known| (*known, *known)));
        let others = |found: Vec<&str>| {
            one_of(found.into_iter().filter(|other| *other != name).map(|other| format!("{other}()")))
        };
        others(synonyms.collect()).or_else(|| others(spelt_alike()))
    }

    fn signatures(&self, name: &str) -> Option<String> {
        let namesakes = self.functions.iter().filter(|function| function.name.eq_ignore_ascii_case(name));
        let mut lists: Vec<String> =
            namesakes.filter_map(|function| Some(format!("({})", function.arguments.as_ref()?))).collect();
        lists.dedup();
        listed(lists, MOST_SIGNATURES)
    }

    /// Of the enum with that name, or else of the first whose column the SQL names.
    fn labels(&self, type_name: Option<&str>) -> Option<String> {
        let mut enums = self.tables.iter().flat_map(|table| &table.columns).filter(|column| !column.labels.is_empty());
        let column = enums.find(|column| match (type_name, &column.declared_type) {
            (Some(name), Some(declared)) => declared.trim_end_matches("[]").trim_matches('"') == name,
            _ => is_written_in(&column.name, self.written.sql),
        })?;
        listed(column.labels.iter().map(|label| format!("'{}'", label.replace('\'', "''"))).collect(), MOST_LABELS)
    }
}

fn listed(items: Vec<String>, most: usize) -> Option<String> {
    match items.split_at(items.len().min(most)) {
        ([], _) => None,
        (all, []) => Some(all.join(", ")),
        (first, more) => Some(format!("{} and {} more", first.join(", "), more.len())),
    }
}

/// Without each pair of parentheses that starts with a digit or a quote.
fn without_arguments(types: &str) -> String {
    let mut pieces = types.split('(');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once(')').filter(|_| piece.starts_with(|c: char| c.is_ascii_digit() || c == '\'')) {
            Some((_, after)) => text += after,
            None => text.extend(["(", piece]),
        }
    }
    text
}
