//! The lists of functions that gates refuse: those in `functions.toml`, and the operator's own.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::analysis::Analysis;
use crate::dialect::Dialect;

/// For each dialect, space-separated names under the reason for which they are listed.
static BUILT_IN: LazyLock<BTreeMap<Dialect, BTreeMap<Reason, String>>> =
    LazyLock::new(|| toml::from_str(include_str!("functions.toml")).expect("every test of a gate parses this file"));

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Reason {
    Files,
    Network,
    Locks,
    Sequences,
    Settings,
    Sleep,
    NestedSql,
    Server,
    Recon,
    Tables,
}

impl Reason {
    fn effect(self) -> Option<&'static str> {
        Some(match self {
            Self::Files => "it reaches files",
            Self::Network => "it reaches the network",
            Self::Locks => "it takes or releases locks",
            Self::Sequences => "it changes a sequence",
            Self::Settings => "it changes settings",
            Self::Sleep => "it only spends time",
            Self::NestedSql => "it runs SQL that cannot be checked",
            Self::Server => "it changes or controls the server",
            Self::Recon | Self::Tables => return None,
        })
    }
}

/// The `[functions]` section.
#[derive(Clone, Debug, Default, Deserialize)]
pub(crate) struct FunctionLists(BTreeMap<Dialect, Extension>);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
struct Extension {
    deny: Vec<String>,
    recon: Vec<String>,
}

impl FunctionLists {
    pub(crate) fn denies_more_in(&self, dialect: Dialect) -> bool {
        self.0.get(&dialect).is_some_and(|own| !own.deny.is_empty())
    }

    /// Names the first function of a statement that may never be called, and says why.
    pub(crate) fn first_refused(&self, dialect: Dialect, analysis: &Analysis) -> Option<String> {
        let mut names = analysis.functions.iter().chain(&analysis.attributes);
        names.find_map(|name| Some(format!("{name}() is not allowed: {}", self.effect_of(dialect, name)?)))
    }

    /// Why a function may never be called, if it may not.
    pub(crate) fn effect_of(&self, dialect: Dialect, name: &str) -> Option<&'static str> {
        let is_denied = self.0.get(&dialect).is_some_and(|own| own.deny.iter().any(|pattern| matches(pattern, name)));
        reasons(dialect, name).find_map(Reason::effect).or(is_denied.then_some("the operator has forbidden it"))
    }

    pub(super) fn tells_about_tables(&self, dialect: Dialect, name: &str) -> bool {
        reasons(dialect, name).any(|reason| reason == Reason::Tables)
    }

    pub(super) fn tells_about_server(&self, dialect: Dialect, name: &str) -> bool {
        name.starts_with("@@")
            || reasons(dialect, name).any(|reason| reason == Reason::Recon)
            || self.0.get(&dialect).is_some_and(|own| own.recon.iter().any(|pattern| matches(pattern, name)))
    }
}

fn reasons(dialect: Dialect, name: &str) -> impl Iterator<Item = Reason> {
    let lists = BUILT_IN.get(&dialect).into_iter().flatten();
    lists.filter(move |(_, list)| is_listed(list, name)).map(|(reason, _)| *reason)
}

/// The first pattern that matches decides, and one that starts with `!` is an exception.
fn is_listed(list: &str, name: &str) -> bool {
    let first = list.split_ascii_whitespace().find(|pattern| matches(pattern.trim_start_matches('!'), name));
    first.is_some_and(|pattern| !pattern.starts_with('!'))
}

/// A `*` at the end stands for any ending.
fn matches(pattern: &str, name: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(start) => name.get(..start.len()).is_some_and(|found| found.eq_ignore_ascii_case(start)),
        None => name.eq_ignore_ascii_case(pattern),
    }
}
