//! What a config file takes away even if it cannot be loaded, so that a typo holds up no revocation.

use std::collections::HashSet;
use std::path::Path;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::interpolate::Expander;
use crate::os::expand_home;
use crate::token::TokenDigest;

/// It only grows, until a file loads.
#[derive(Clone, Default)]
pub(crate) struct Withdrawn {
    revoked: HashSet<TokenDigest>,
    suspended: HashSet<String>,
}

impl Withdrawn {
    /// `in_force` has the tokens of the last good file, each with the name of its section.
    pub(crate) fn add<'a>(&mut self, path: &Path, in_force: impl Iterator<Item = (&'a str, TokenDigest)>) {
        let Ok(bytes) = std::fs::read(expand_home(path)) else { return };
        let (text, mut expander) = (String::from_utf8_lossy(&bytes), Expander::new(path.parent().unwrap_or(path)));
        let (mut mentioned, mut sections) = (HashSet::new(), HashSet::new());
        for document in documents_in(text.trim_start_matches('\u{feff}')) {
            mentioned.extend(document.lines().flat_map(|line| digests_in(without_comment(line))));
            let (table, _) = DeTable::parse_recoverable(&document);
            let mut root = Spanned::new(table.span(), DeValue::Table(table.into_inner()));
            expander.expand_all(&mut root);
            add_digests(root.get_ref(), &mut mentioned);
            sections.extend(members(root.get_ref()).map(|(name, _)| name.to_owned()));
            let orgs = root.get_ref().get("orgs").into_iter().flat_map(|orgs| members(orgs.get_ref()));
            self.suspended.extend(orgs.filter(|(_, org)| is_suspended(org)).map(|(name, _)| name.to_owned()));
        }
        // A file that lacks a whole section has more likely been cut short than edited.
        let revoked = in_force.filter(|(section, digest)| sections.contains(*section) && !mentioned.contains(digest));
        self.revoked.extend(revoked.map(|(_, digest)| digest));
    }

    pub(crate) fn revokes(&self, digest: &TokenDigest) -> bool {
        self.revoked.contains(digest)
    }

    pub(crate) fn suspends(&self, org: &str) -> bool {
        self.suspended.contains(org)
    }
}

/// The whole text, and then each line alone under its header, since one open quote or bracket hides all that follows.
fn documents_in(text: &str) -> impl Iterator<Item = String> {
    let lines = text.lines().scan("", |header, line| match line.trim_start().starts_with('[') {
        true => {
            *header = line;
            Some(line.to_owned())
        }
        false => Some(format!("{header}\n{line}")),
    });
    std::iter::once(text.to_owned()).chain(lines)
}

fn is_suspended(org: &DeValue<'_>) -> bool {
    members(org).any(|(key, value)| key == "suspended" && value.as_bool() == Some(true))
}

fn members<'a, 'i>(value: &'a DeValue<'i>) -> impl Iterator<Item = (&'a str, &'a DeValue<'i>)> {
    value.as_table().into_iter().flatten().map(|(key, value)| (&**key.get_ref(), value.get_ref()))
}

/// A `#` starts a comment unless a string is open before it.
fn without_comment(line: &str) -> &str {
    let mut signs = line.match_indices('#').map(|(place, _)| &line[..place]);
    signs.find(|before| before.matches(['"', '\'']).count() % 2 == 0).unwrap_or(line)
}

fn digests_in(text: &str) -> impl Iterator<Item = TokenDigest> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != ':');
    words.filter_map(|word| word.to_owned().try_into().ok())
}

fn add_digests(value: &DeValue<'_>, digests: &mut HashSet<TokenDigest>) {
    match value {
        DeValue::String(text) => digests.extend(TokenDigest::try_from(text.to_string())),
        DeValue::Array(items) => items.iter().for_each(|item| add_digests(item.get_ref(), digests)),
        other => members(other).for_each(|(_, member)| add_digests(member, digests)),
    }
}
