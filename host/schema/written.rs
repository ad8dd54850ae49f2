//! What a caller has written, read as words so that it need not parse.

use std::collections::HashSet;

use super::{Catalog, Table};
use crate::dialect::Dialect;
use crate::text::{LONGEST_NAME, cut};

/// What can follow a table's name and is no alias.
const NOT_ALIASES: &str = "as cross except final full group having inner intersect join left limit natural on order \
    prewhere right union using where window";

/// A caller's statement.
#[derive(Clone, Copy)]
pub(crate) struct Written<'a> {
    pub(crate) sql: &'a str,
    pub(crate) dialect: Dialect,
}

impl Written<'_> {
    /// The tables whose names it holds.
    pub(crate) fn tables<'c>(&self, catalog: &'c Catalog) -> Vec<&'c Table> {
        let written = words_of(self.sql);
        catalog.tables.iter().filter(|table| words_of(&table.info.name).is_subset(&written)).collect()
    }

    /// How it can name that column: after each alias that it gives the table, or else after the table's name.
    pub(crate) fn qualify(&self, table: &Table, column: &str) -> Vec<String> {
        let pieces: Vec<&str> = self.sql.split_inclusive([',', '(', ')']).flat_map(str::split_whitespace).collect();
        let is_table = |piece: &str| {
            let own = piece.rsplit('.').next().unwrap_or(piece);
            own.trim_matches(['"', '`', '[', ']']).eq_ignore_ascii_case(&table.info.name)
        };
        let alias_after = |place: usize| {
            let next = pieces[place + 1..].iter().take(2).find(|piece| !piece.eq_ignore_ascii_case("as"))?;
            let alias = next.trim_end_matches([',', ')', ';']);
            let is_alias = !alias.is_empty()
                && words(alias).eq([alias])
                && !NOT_ALIASES.split(' ').any(|word| word.eq_ignore_ascii_case(alias));
            is_alias.then(|| alias.to_owned())
        };
        let mut qualifiers: Vec<String> =
            (0..pieces.len()).filter(|place| is_table(pieces[*place])).filter_map(alias_after).collect();
        if qualifiers.is_empty() {
            qualifiers.push(self.dialect.spell(&table.info.name));
        }
        qualifiers.iter().map(|qualifier| format!("{qualifier}.{}", self.dialect.spell(column))).collect()
    }

    /// Whether it has `AS name`.
    pub(crate) fn defines(&self, name: &str) -> bool {
        let all: Vec<&str> = words(self.sql).collect();
        all.windows(2).any(|pair| pair[0].eq_ignore_ascii_case("as") && pair[1].eq_ignore_ascii_case(name))
    }
}

pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

fn words_of(text: &str) -> HashSet<String> {
    words(text).map(str::to_lowercase).collect()
}

/// Whether each word of `name` is also a word of `sql`, so that the name tells its writer nothing new.
pub(crate) fn is_written_in(name: &str, sql: &str) -> bool {
    words_of(name).is_subset(&words_of(sql))
}

/// The end of a name that `sql` holds too. An engine may put a schema and a database before the caller's own name.
pub(crate) fn own_part_of(name: &str, sql: &str) -> Option<String> {
    let is_own = |part: &&str| part.contains(char::is_alphanumeric) && is_written_in(part, sql);
    let mut parts: Vec<&str> = name.rsplit('.').take(4).take_while(is_own).collect();
    parts.reverse();
    (!parts.is_empty()).then(|| cut(&parts.join("."), LONGEST_NAME).to_owned())
}
