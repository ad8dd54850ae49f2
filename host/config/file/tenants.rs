//! The sections `[orgs]`, `[plans]`, `[roles]` and `[admin]`.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value as Json;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::Reader;
use crate::config::{Config, Known, NAME_IS_RESERVED, OPERATOR, Org, Problem, Settings, UserRole};
use crate::limits::Key;

const PLAN_KEYS: [&str; 8] = ["datasources", "attributes", "tools", "tier", "scopes", "limits", "rate", "quota"];
const ROLE_KEYS: [&str; 4] = ["datasources", "tools", "scopes", "limits"];

/// Each is read as JSON, so that the file and the admin API take exactly the same.
pub(super) type Sections = BTreeMap<Spanned<String>, Json>;

impl Reader<'_> {
    pub(super) fn add_tenants(&mut self, config: &mut Config, [orgs, plans, roles]: [Sections; 3]) {
        let mut problems = Vec::new();
        config.plans = parse("plans", plans, Some(&PLAN_KEYS), &mut problems).into_iter().collect();
        let roles = parse("roles", roles, Some(&ROLE_KEYS), &mut problems);
        config.roles = roles.into_iter().map(|(name, settings)| UserRole { name, settings }).collect();
        let orgs = parse("orgs", orgs, None, &mut problems);
        config.orgs = orgs.into_iter().map(|(name, settings)| Org { name, settings }).collect();
        // A section that was not read would make the others' references to it look wrong too.
        if problems.is_empty() {
            problems = check(config);
        }
        if !problems.is_empty() {
            let root = DeValue::Table(DeTable::parse_recoverable(self.text).0.into_inner());
            problems.into_iter().for_each(|problem| self.report(offset_of(&root, &problem.path), problem.message));
        }
    }
}

/// In the file's order, which decides between a caller's roles.
fn parse(
    kind: &str,
    sections: Sections,
    keys: Option<&[&str]>,
    problems: &mut Vec<Problem>,
) -> Vec<(String, Settings)> {
    let mut sections = Vec::from_iter(sections);
    sections.sort_by_key(|(name, _)| name.span().start);
    let parse_one = |(name, section): (Spanned<String>, Json)| {
        let mut given = section.as_object().into_iter().flatten().map(|(key, _)| key.as_str());
        let outcome = match keys.and_then(|keys| Some((given.find(|key| !keys.contains(key))?, keys.join("`, `")))) {
            Some((key, keys)) => Err(Problem::at(&[key], format!("unknown field `{key}`, expected one of `{keys}`"))),
            None => Settings::parse(section),
        };
        let settings = outcome.map_err(|problem| problems.push(within(kind, name.get_ref(), problem))).ok()?;
        Some((name.into_inner(), settings))
    };
    sections.into_iter().filter_map(parse_one).collect()
}

fn check(config: &Config) -> Vec<Problem> {
    let datasources = config.datasources.iter().map(|datasource| &datasource.name);
    let (known, mut problems) = (Known::of(datasources, &config.tools, &config.plans, &config.roles), Vec::new());
    let plans = config.plans.iter().map(|(name, settings)| ("plans", name, settings));
    for (kind, name, settings) in plans.chain(config.roles.iter().map(|role| ("roles", &role.name, &role.settings))) {
        let found = settings.problems(&known).into_iter().chain(settings.unusable_limits());
        problems.extend(found.map(|problem| within(kind, name, problem)));
    }
    if config.admin.tokens.iter().any(|token| token.user.is_some() || token.role.is_some()) {
        problems.push(Problem::at(&["admin", "tokens"], "an admin's token has no user or role, and may do everything"));
    }

    let mut digests: HashSet<_> = config.admin.tokens.iter().map(|token| token.digest).collect();
    for Org { name, settings } in &config.orgs {
        let mut found: Vec<Problem> =
            settings.problems(&known).into_iter().chain(settings.unused_scopes(&known)).collect();
        // One tenant's bad number must not take the host down for all, so only an unknown name is an error.
        found.extend(settings.unusable_limits().filter(|problem| Key::named(&problem.path[1]).is_none()));
        found.extend((name == OPERATOR).then(|| Problem::at(&[], NAME_IS_RESERVED)));
        for (place, _) in
            settings.tokens.iter().flatten().enumerate().filter(|(_, token)| !digests.insert(token.digest))
        {
            let problem = "this token is listed twice; make another with `sqlcordon token`";
            found.push(Problem::at(&["tokens", &place.to_string()], problem));
        }
        problems.extend(found.into_iter().map(|problem| within("orgs", name, problem)));
    }
    problems
}

fn within(kind: &str, name: &str, problem: Problem) -> Problem {
    Problem { path: [kind.to_owned(), name.to_owned()].into_iter().chain(problem.path).collect(), ..problem }
}

/// Where the value at `path` starts, or else the last one on the way there.
fn offset_of(root: &DeValue<'_>, path: &[String]) -> usize {
    let (mut value, mut offset) = (root, 0);
    for key in path {
        let Some(next) = value.get(&**key).or_else(|| value.get(key.parse::<usize>().ok()?)) else { break };
        (value, offset) = (next.get_ref(), next.span().start);
    }
    offset
}
