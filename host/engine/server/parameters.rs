//! Decides what becomes of each parameter, by the table in `parameters.toml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::dialect::Dialect;

const MOST_EDITS_IN_A_TYPO: usize = 2;

/// By `all`, or by a dialect's name.
static TABLES: LazyLock<BTreeMap<String, Table>> =
    LazyLock::new(|| toml::from_str(include_str!("parameters.toml")).expect("every test of a URL parses this file"));

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Table {
    used: String,
    ignored: String,
    refused: Vec<Refused>,
    pub(super) environment: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Refused {
    names: String,
    #[serde(default)]
    unless: String,
    because: String,
}

impl Table {
    fn names(&self) -> impl Iterator<Item = &str> {
        let lists = [&self.used, &self.ignored].into_iter().chain(self.refused.iter().map(|refused| &refused.names));
        lists.flat_map(|list| list.split([' ', '\n', '|'])).filter(|name| !name.is_empty())
    }
}

/// The dialect's own comes first.
pub(super) fn tables(dialect: Dialect) -> impl Iterator<Item = &'static Table> {
    [dialect.as_str(), "all"].into_iter().filter_map(|name| TABLES.get(name))
}

/// Gives those that are used, by their first names. An empty value is as good as none.
pub(super) fn read(dialect: Dialect, pairs: Vec<(String, String)>) -> Result<BTreeMap<&'static str, String>, String> {
    let mut used = BTreeMap::new();
    for (name, value) in pairs {
        let lists = |list: &str, word: &str| {
            list.split([' ', '\n', '|']).any(|listed| !listed.is_empty() && is_same(listed, word))
        };
        let mut groups = tables(dialect).flat_map(|table| table.used.split_ascii_whitespace());
        if let Some(first) = groups.find(|group| lists(group, &name)).and_then(|group| group.split('|').next()) {
            used.extend((!value.is_empty()).then_some((first, value)));
        } else if let Some(refused) =
            tables(dialect).flat_map(|table| &table.refused).find(|refused| lists(&refused.names, &name))
        {
            if !lists(&refused.unless, &value) && !value.is_empty() {
                return Err(format!("remove the parameter {name}: {}", refused.because));
            }
        } else if !is_known(dialect, &name) {
            return Err(unknown(dialect, &name));
        }
    }
    Ok(used)
}

pub(super) fn is_known(dialect: Dialect, name: &str) -> bool {
    tables(dialect).flat_map(Table::names).any(|known| is_same(known, name))
}

/// Drivers write the same name as `ssl-mode`, `ssl_mode`, `sslMode` and `SSL Mode`.
pub(super) fn is_same(one: &str, other: &str) -> bool {
    letters(one).eq(letters(other))
}

fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|c| !"-_ ".contains(*c)).map(|c| c.to_ascii_lowercase())
}

/// It names the parameter only if that is like a known one, since it may be the end of a password.
fn unknown(dialect: Dialect, name: &str) -> String {
    let typed: String = letters(name).take(64).collect();
    let edits = |known: &str| strsim::damerau_levenshtein(&typed, &letters(known).collect::<String>());
    let is_near = |known: &&str| edits(known) <= MOST_EDITS_IN_A_TYPO.min(known.len() / 4);
    let is_plain = name.len() <= 64 && name.chars().all(|c| c.is_ascii_alphabetic() || "-_ ".contains(c));
    let nearest = tables(dialect).flat_map(Table::names).filter(is_near).min_by_key(|known| edits(known));
    match nearest {
        Some(nearest) if is_plain => format!("{dialect} has no parameter {name}; did you mean {nearest}?"),
        _ if is_plain && TABLES.values().flat_map(Table::names).any(|known| is_same(known, name)) => {
            format!("the parameter {name} is another engine's, and not one of {dialect}'s; remove it")
        }
        _ => {
            let own = tables(dialect).flat_map(|table| table.used.split_ascii_whitespace());
            let names: Vec<&str> = own.filter_map(|group| group.split('|').next()).collect();
            format!(
                "a parameter is unknown, and is not named here since it may be part of a password; {dialect} takes {}",
                names.join(", ")
            )
        }
    }
}
