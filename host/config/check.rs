//! Reads and checks the settings of an organisation, a plan or a role, whether a file, a builder or the API gave them.

use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use serde_path_to_error::Segment;

use super::{Settings, Tool, UserRole};

/// What is wrong with one setting.
#[derive(Debug)]
pub(crate) struct Problem {
    /// The keys and the places in lists that lead to it.
    pub(crate) path: Vec<String>,
    pub(crate) message: String,
}

/// The names that settings may refer to.
pub(crate) struct Known<'a> {
    datasources: BTreeSet<&'a str>,
    tools: &'a BTreeMap<String, Tool>,
    plans: &'a BTreeMap<String, Settings>,
    roles: BTreeSet<&'a str>,
}

impl Problem {
    pub(crate) fn at(path: &[&str], message: impl Display) -> Self {
        Self { path: path.iter().map(|key| (*key).to_owned()).collect(), message: message.to_string() }
    }
}

pub(crate) fn decode<T: DeserializeOwned>(json: &Json) -> Result<T, Problem> {
    // serde would also take a list, for the fields in their order.
    if !json.is_object() {
        return Err(Problem::at(&[], "expected a table"));
    }
    serde_path_to_error::deserialize(json).map_err(|error| {
        let key = |segment: &Segment| match segment {
            Segment::Seq { index } => index.to_string(),
            other => other.to_string(),
        };
        Problem { path: error.path().iter().map(key).collect(), message: without_value(&error.inner().to_string()) }
    })
}

/// A misplaced string may be a secret.
pub(super) fn without_value(message: &str) -> String {
    match message.rsplit_once("\", expected ") {
        Some((found, expected)) if found.starts_with("invalid ") => format!("expected {expected}, not this string"),
        _ => message.to_owned(),
    }
}

impl Settings {
    pub(crate) fn parse(mut json: Json) -> Result<Self, Problem> {
        let settings: Self = decode(&json)?;
        json.as_object_mut().map(|keys| keys.shift_remove("tokens"));
        Ok(Self { written: json.to_string(), ..settings })
    }

    /// Those of an organisation fall back, so [`Self::problems`] lacks them.
    pub(crate) fn unusable_limits(&self) -> impl Iterator<Item = Problem> {
        self.limits.problems_by_name().map(|(name, problem)| Problem::at(&["limits", name], problem))
    }

    pub(crate) fn problems(&self, known: &Known<'_>) -> Vec<Problem> {
        let mut problems = Vec::new();
        let plan = self.plan.as_ref().and_then(|name| known.plans.get(name));
        if let (Some(name), None) = (&self.plan, plan) {
            problems.push(Problem::at(&["plan"], format!("no plan is named {name}; add [plans.{name}]")));
        }
        let named = self.datasources.iter().flatten().map(|name| ("datasources", name));
        for (key, name) in named.chain(self.scopes.keys().map(|name| ("scopes", name))) {
            if !known.datasources.contains(&**name) {
                problems.push(Problem::at(&[key], format!("no datasource is named {name}; add [datasources.{name}]")));
            }
        }
        for (place, name) in self.tools.iter().flatten().enumerate() {
            if !Tool::BUILT_IN.contains(&&**name) && !known.tools.contains_key(name) {
                let problem = format!(
                    "no tool is named {name}; name one of {}, or add [tools.{name}]",
                    Tool::BUILT_IN.join(", ")
                );
                problems.push(Problem::at(&["tools", &place.to_string()], problem));
            }
        }
        problems.extend(self.attributes.problems().map(|(name, problem)| Problem::at(&["attributes", name], problem)));
        for (place, token) in self.tokens.iter().flatten().enumerate() {
            let problem = token.role.as_ref().and_then(|role| known.check_role(&role.0).err());
            problems.extend(problem.map(|problem| Problem::at(&["tokens", &place.to_string(), "role"], problem)));
        }
        problems
    }

    /// A scope that an organisation cannot use is probably meant for another datasource.
    pub(crate) fn unused_scopes<'a>(&'a self, known: &Known<'a>) -> impl Iterator<Item = Problem> {
        let of_plan = || known.plans.get(self.plan.as_ref()?)?.datasources.as_ref();
        let granted = self.datasources.as_ref().or_else(of_plan);
        self.scopes.keys().filter(move |name| !granted.is_some_and(|granted| granted.contains(*name))).map(|name| {
            Problem::at(
                &["scopes", name],
                format!("add {name} to this organisation's datasources, or remove its scope"),
            )
        })
    }
}

impl<'a> Known<'a> {
    pub(crate) fn of(
        datasources: impl IntoIterator<Item = &'a String>,
        tools: &'a BTreeMap<String, Tool>,
        plans: &'a BTreeMap<String, Settings>,
        roles: &'a [impl Borrow<UserRole>],
    ) -> Self {
        let roles = roles.iter().map(|role| &*role.borrow().name).collect();
        Self { datasources: datasources.into_iter().map(String::as_str).collect(), tools, plans, roles }
    }

    pub(crate) fn check_role(&self, name: &str) -> Result<(), String> {
        self.roles.contains(name).then_some(()).ok_or_else(|| format!("no role is named {name}; add [roles.{name}]"))
    }
}
