//! Checks what holds only for the file's settings and the code's together, and what the code added.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::config::{Datasource, Known, NAME_IS_RESERVED, OPERATOR, Org, UserRole};
use crate::gates::Plugin;
use crate::limits::Overrides;

type Datasources = BTreeMap<String, Datasource>;
type Orgs = BTreeMap<String, Arc<Org>>;

pub(super) fn check_datasources(limits: &Overrides, datasources: &Datasources) -> Vec<String> {
    let mut problems: Vec<String> = limits.problems().map(str::to_owned).collect();
    for (name, datasource) in datasources {
        let found = datasource.limits.problems().map(str::to_owned).chain(datasource.location.clone().err());
        problems.extend(found.chain(datasource.problems()).map(|problem| format!("datasource {name}: {problem}")));
    }
    problems
}

pub(super) fn check_tenants(orgs: &Orgs, roles: &[Arc<UserRole>], known: &Known<'_>) -> Vec<String> {
    let mut problems = Vec::from_iter(orgs.contains_key(OPERATOR).then(|| NAME_IS_RESERVED.to_owned()));
    for (name, org) in orgs {
        problems
            .extend(org.settings.problems(known).iter().map(|found| format!("organisation {name}: {}", found.message)));
    }
    for role in roles {
        let found = role.settings.problems(known).into_iter().chain(role.settings.unusable_limits());
        problems.extend(found.map(|found| format!("role {}: {}", role.name, found.message)));
    }
    problems
}

/// A misspelt name or an empty list would switch a gate off. `orgs` is None if any name may be an organisation's.
pub(super) fn check_audiences(plugins: &[Plugin], datasources: &Datasources, orgs: Option<&Orgs>) -> Vec<String> {
    let mut problems = Vec::new();
    for Plugin { path, audience, .. } in plugins {
        let mut add = |problem: String| problems.push(format!("gate {}: {problem}", path.display()));
        if [&audience.orgs, &audience.datasources].into_iter().flatten().any(Vec::is_empty) {
            add("an empty list applies it to nobody; remove the key".to_owned());
        }
        let is_unknown = |name: &&String| *name != OPERATOR && orgs.is_some_and(|orgs| !orgs.contains_key(*name));
        audience
            .orgs
            .iter()
            .flatten()
            .filter(is_unknown)
            .for_each(|name| add(format!("no organisation is named {name}")));
        let unknown = audience.datasources.iter().flatten().filter(|name| !datasources.contains_key(*name));
        unknown.for_each(|name| add(format!("no datasource is named {name}")));
    }
    problems
}
