//! Reads the config file, and reports its problems by line.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::num::NonZero;
use std::path::Path;

use bytesize::{ByteSize, MIB};
use serde::Deserialize;
use serde::de::IntoDeserializer;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::access::Period;
use super::{
    Config, ConfigError, Datasource, Http, NAME_IS_RESERVED, OPERATOR, Oidc, Org, TokenDigest, Tool, interpolate,
};
use crate::admission::Capacity;
use crate::audit::Audit;
use crate::dialect::Dialect;
use crate::engine::{Location, Server, Session};
use crate::gates::{Audience, FunctionLists, Plugin, Scope, Tier};
use crate::input::Attributes;
use crate::limits::{Key, Overrides};
use crate::os::expand_home;
use crate::text::read_at_most;

/// Enough for tens of thousands of organisations.
const LARGEST_FILE: u64 = 16 * MIB;

type LimitsSection = BTreeMap<String, Spanned<toml::Value>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
struct Document {
    tier: Option<Tier>,
    #[serde(default)]
    functions: FunctionLists,
    #[serde(default)]
    limits: LimitsSection,
    capacity: Option<CapacitySection>,
    #[serde(default)]
    datasources: BTreeMap<String, DatasourceSection>,
    #[serde(default)]
    orgs: BTreeMap<String, Spanned<OrgSection>>,
    #[serde(default)]
    gates: Vec<GateSection>,
    audit: Option<AuditSection>,
    org_limits: Option<OrgLimitsSection>,
    oidc: Option<Oidc>,
    #[serde(default)]
    http: Http,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a path")]
struct GateSection {
    path: String,
    #[serde(default)]
    settings: toml::Table,
    sha256: Option<String>,
    orgs: Option<Vec<String>>,
    datasources: Option<Vec<String>>,
    timeout: Option<Period>,
    max_memory: Option<ByteSize>,
    max_fuel: Option<NonZero<u64>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a url")]
struct OrgLimitsSection {
    url: Spanned<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
struct AuditSection {
    url: Option<Spanned<String>>,
    #[serde(default)]
    required: bool,
    retention: Option<Period>,
    fallback: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
struct CapacitySection {
    max_guests: Option<NonZero<u32>>,
    max_guest_memory: Option<Spanned<ByteSize>>,
    max_queued: Option<NonZero<u32>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a url")]
struct DatasourceSection {
    url: Spanned<String>,
    description: Option<String>,
    scope: Option<Scope>,
    #[serde(default)]
    session: Session,
    max_connections: Option<NonZero<u32>>,
    #[serde(default)]
    limits: LimitsSection,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
struct OrgSection {
    #[serde(default)]
    datasources: Vec<Spanned<String>>,
    #[serde(default)]
    tokens: Vec<Spanned<TokenDigest>>,
    attributes: Option<Spanned<Attributes>>,
    tools: Option<Vec<Tool>>,
    tier: Option<Tier>,
    #[serde(default)]
    scopes: BTreeMap<String, Spanned<Scope>>,
    #[serde(default)]
    limits: LimitsSection,
}

pub(super) fn load(path: &Path) -> Result<Config, ConfigError> {
    let text = File::open(path)
        .and_then(|file| read_at_most(file, LARGEST_FILE))
        .map_err(|error| ConfigError::new(format!("cannot read the config file {}: {error}", path.display())))?;
    let mut reader = Reader { path, text: &text, problems: Vec::new(), tokens: HashSet::new() };
    let config = reader.parse().map(|document| reader.config(document)).unwrap_or_default();
    ConfigError::unless_empty(reader.problems).map(|()| config)
}

struct Reader<'a> {
    path: &'a Path,
    text: &'a str,
    problems: Vec<String>,
    tokens: HashSet<TokenDigest>,
}

impl Reader<'_> {
    fn parse(&mut self) -> Option<Document> {
        let table = DeTable::parse(self.text).map_err(|error| self.report_toml(&error)).ok()?;
        let mut root = Spanned::new(table.span(), DeValue::Table(table.into_inner()));
        interpolate::expand_all(&mut root, &mut |offset, problem| self.report(offset, problem));
        let document = Document::deserialize(root.into_deserializer()).map_err(|error| self.report_toml(&error));
        document.ok().filter(|_| self.problems.is_empty())
    }

    fn config(&mut self, document: Document) -> Config {
        let datasources: Vec<Datasource> =
            document.datasources.into_iter().map(|(name, section)| self.datasource(name, section)).collect();
        Config {
            limits: self.limits(document.limits, true),
            capacity: document.capacity.map(|section| self.capacity(section)),
            orgs: document.orgs.into_iter().map(|(name, section)| self.org(name, section, &datasources)).collect(),
            datasources,
            audit: document.audit.map(|section| self.audit(section)),
            plugins: document.gates.into_iter().map(|section| self.plugin(section)).collect(),
            tier: document.tier,
            functions: document.functions,
            org_limits: document.org_limits.and_then(|section| self.org_limits(&section.url)),
            oidc: document.oidc,
            http: document.http,
        }
    }

    fn org_limits(&mut self, url: &Spanned<String>) -> Option<Server> {
        match Location::parse(url.get_ref().as_ref(), self.folder()) {
            Ok(Location::Server(server)) if server.dialect == Dialect::Postgres => return Some(server),
            Ok(_) => self.report(url.span().start, "the table of limits needs a postgres: URL"),
            Err(problem) => self.report(url.span().start, problem),
        }
        None
    }

    fn plugin(&self, section: GateSection) -> Plugin {
        let defaults = Plugin::new(self.folder().join(expand_home(section.path.as_ref())));
        Plugin {
            settings: serde_json::json!(section.settings),
            sha256: section.sha256,
            audience: Audience { orgs: section.orgs, datasources: section.datasources },
            timeout: section.timeout.map_or(defaults.timeout, |period| period.0),
            max_memory: section.max_memory.map_or(defaults.max_memory, |size| size.as_u64()),
            max_fuel: section.max_fuel.map_or(defaults.max_fuel, NonZero::get),
            ..defaults
        }
    }

    fn audit(&mut self, section: AuditSection) -> Audit {
        let mut audit = Audit::default().required(section.required);
        audit.retention = section.retention.map(|period| period.0);
        audit.fallback = section.fallback.map(|path| self.folder().join(expand_home(path.as_ref())));
        if let Some(url) = section.url {
            match Location::parse(url.get_ref().as_ref(), self.folder()) {
                Ok(Location::Sqlite(path)) => audit.path = Some(path),
                // Here a bare path is SQLite's, whatever its ending.
                Ok(Location::Duckdb(files)) if !url.get_ref().starts_with("duckdb:") => audit.path = Some(files.path),
                Ok(Location::Server(server)) if server.dialect == Dialect::Postgres => audit.server = Some(server),
                Ok(_) => self.report(url.span().start, "the audit trail needs a SQLite file or a postgres: URL"),
                Err(problem) => self.report(url.span().start, problem),
            }
        }
        audit
    }

    /// An unknown key is always an error. An unusable value is one only if `strict`.
    fn limits(&mut self, section: LimitsSection, strict: bool) -> Overrides {
        section.into_iter().fold(Overrides::new(), |limits, (name, value)| {
            let json = serde_json::to_value(value.get_ref()).unwrap_or_default();
            if let Some(problem) = Overrides::new().set(&name, json.clone()).problems().next()
                && (strict || Key::named(&name).is_none())
            {
                self.report(value.span().start, problem);
            }
            limits.set(&name, json)
        })
    }

    fn capacity(&mut self, section: CapacitySection) -> Capacity {
        let mut capacity = Capacity::default();
        capacity = section.max_guests.map_or(capacity, |guests| capacity.max_guests(guests));
        capacity = section.max_queued.map_or(capacity, |calls| capacity.max_queued(calls));
        if let Some(size) = section.max_guest_memory {
            match NonZero::new(size.get_ref().as_u64()) {
                Some(bytes) => capacity = capacity.max_guest_memory(bytes),
                None => self.report(size.span().start, "max_guest_memory must be above zero"),
            }
        }
        capacity
    }

    fn datasource(&mut self, name: String, section: DatasourceSection) -> Datasource {
        let location = Location::parse(section.url.get_ref().as_ref(), self.folder());
        if let Err(problem) = &location {
            self.report(section.url.span().start, problem);
        }
        let limits = self.limits(section.limits, true);
        let datasource = Datasource {
            description: section.description,
            limits,
            scope: section.scope,
            session: section.session,
            max_connections: section.max_connections,
            ..Datasource::at(name, location)
        };
        datasource.problems().for_each(|problem| self.report(section.url.span().start, problem));
        datasource
    }

    fn org(&mut self, name: String, section: Spanned<OrgSection>, datasources: &[Datasource]) -> Org {
        if name == OPERATOR {
            self.report(section.span().start, NAME_IS_RESERVED);
        }
        let section = section.into_inner();
        // One tenant's bad number must not take the host down for all.
        let mut org = Org::new(name).limits(self.limits(section.limits, false));
        org.tools = section.tools.unwrap_or(org.tools);
        if let Some(attributes) = section.attributes {
            attributes.get_ref().problems().for_each(|problem| self.report(attributes.span().start, problem));
            org.attributes = attributes.into_inner();
        }
        for token in section.tokens {
            if !self.tokens.insert(*token.get_ref()) {
                self.report(token.span().start, "this token is listed twice; make another with `sqlcordon token`");
            }
            org.tokens.push(token.into_inner());
        }
        for name in section.datasources {
            if !datasources.iter().any(|datasource| datasource.name == *name.get_ref()) {
                self.report(name.span().start, format!("no datasource is named {name}; add [datasources.{name}]"));
            }
            org = org.datasource(name.into_inner());
        }
        for (name, scope) in section.scopes {
            if !org.datasources.contains(&name) {
                self.report(
                    scope.span().start,
                    format!("add {name} to this organisation's datasources, or remove its scope"),
                );
            }
            org = org.scope(name, scope.into_inner());
        }
        org.tier = section.tier;
        org
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(self.path)
    }

    fn report(&mut self, offset: usize, problem: impl std::fmt::Display) {
        let line = self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
        self.problems.push(format!("{}, line {line}: {problem}", self.path.display()));
    }

    /// Shows neither the line nor a misplaced string, either of which may be a secret.
    fn report_toml(&mut self, error: &toml::de::Error) {
        let message = match error.message().rsplit_once("\", expected ") {
            Some((found, expected)) if found.starts_with("invalid ") => format!("expected {expected}, not this string"),
            _ => error.message().to_owned(),
        };
        self.report(error.span().map_or(0, |span| span.start), message);
    }
}
