//! Reads the config file, and reports its problems by line.

mod tenants;

use std::collections::BTreeMap;
use std::fs::File;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use bytesize::{ByteSize, MIB};
use serde::Deserialize;
use serde::de::IntoDeserializer;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::access::Period;
use super::check::without_value;
use super::interpolate::Expander;
use super::{Admin, Config, ConfigError, Datasource, Http, Oidc, StoreSettings, Telemetry, Tool};
use crate::admission::Capacity;
use crate::audit::Audit;
use crate::dialect::Dialect;
use crate::engine::{Location, OwnDatabase, Server, Session};
use crate::gates::{Audience, FunctionLists, Plugin, Scope, Tier};
use crate::limits::Overrides;
use crate::os::expand_home;
use crate::text::read_at_most;
use tenants::Sections;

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
    datasources: BTreeMap<String, Spanned<DatasourceSection>>,
    #[serde(default)]
    tools: BTreeMap<String, Spanned<Tool>>,
    #[serde(default)]
    orgs: Sections,
    #[serde(default)]
    plans: Sections,
    #[serde(default)]
    roles: Sections,
    store: Option<StoreSection>,
    #[serde(default)]
    admin: Admin,
    #[serde(default)]
    gates: Vec<GateSection>,
    audit: Option<AuditSection>,
    org_limits: Option<OrgLimitsSection>,
    oidc: Option<Spanned<Oidc>>,
    #[serde(default)]
    http: Http,
    #[serde(default)]
    telemetry: Telemetry,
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
    tier: Option<Tier>,
    #[serde(default)]
    sees_rows: bool,
    timeout: Option<Period>,
    max_memory: Option<ByteSize>,
    max_fuel: Option<NonZero<u64>>,
    compile_timeout: Option<Period>,
    max_compile_memory: Option<ByteSize>,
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
    url: Option<Spanned<String>>,
    description: Option<String>,
    #[serde(default)]
    descriptions: BTreeMap<String, String>,
    url_template: Option<Spanned<String>>,
    scope: Option<Scope>,
    #[serde(default)]
    session: Session,
    max_connections: Option<NonZero<u32>>,
    #[serde(default)]
    limits: LimitsSection,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
struct StoreSection {
    url: Option<Spanned<String>>,
    grace: Option<Period>,
}

fn read(path: &Path) -> Result<String, ConfigError> {
    let text = File::open(path).and_then(|file| read_at_most(file, LARGEST_FILE));
    text.map_err(|error| ConfigError::new(format!("cannot read the config file {}: {error}", path.display())))
}

pub(super) fn load(path: &Path) -> Result<Config, ConfigError> {
    let mut reader = Reader { path, text: &read(path)?, problems: Vec::new() };
    let config = reader.parse().map(|(document, secret_files)| Config { secret_files, ..reader.config(document) });
    ConfigError::unless_empty(reader.problems).map(|()| config.unwrap_or_default())
}

struct Reader<'a> {
    path: &'a Path,
    text: &'a str,
    problems: Vec<String>,
}

impl Reader<'_> {
    /// Also gives the files that secrets were read from.
    fn parse(&mut self) -> Option<(Document, Vec<PathBuf>)> {
        let table = DeTable::parse(self.text).map_err(|error| self.report_toml(&error)).ok()?;
        let (mut root, mut expander) =
            (Spanned::new(table.span(), DeValue::Table(table.into_inner())), Expander::new(self.folder()));
        expander.expand_all(&mut root);
        let Expander { files, problems, .. } = expander;
        problems.into_iter().for_each(|(offset, problem)| self.report(offset, problem));
        let document = Document::deserialize(root.into_deserializer()).map_err(|error| self.report_toml(&error));
        Some((document.ok().filter(|_| self.problems.is_empty())?, files))
    }

    fn config(&mut self, document: Document) -> Config {
        let mut config = Config {
            datasources: document
                .datasources
                .into_iter()
                .map(|(name, section)| self.datasource(name, section))
                .collect(),
            tools: document.tools.into_iter().map(|(name, tool)| self.tool(name, tool)).collect(),
            limits: self.limits(document.limits),
            capacity: document.capacity.map(|section| self.capacity(section)),
            store: document.store.and_then(|section| self.store(section)),
            admin: document.admin,
            audit: document.audit.map(|section| self.audit(section)),
            plugins: document.gates.into_iter().map(|section| self.plugin(section)).collect(),
            tier: document.tier,
            functions: document.functions,
            org_limits: document.org_limits.and_then(|section| self.org_limits(&section.url)),
            oidc: document.oidc.map(|section| self.oidc(section)),
            http: document.http,
            telemetry: document.telemetry,
            ..Config::default()
        };
        self.add_tenants(&mut config, [document.orgs, document.plans, document.roles]);
        config
    }

    fn tool(&mut self, name: String, tool: Spanned<Tool>) -> (String, Tool) {
        for problem in tool.get_ref().problems(&name) {
            self.report(tool.span().start, format!("tool {name}: {problem}"));
        }
        (name, tool.into_inner())
    }

    fn oidc(&mut self, section: Spanned<Oidc>) -> Oidc {
        section.get_ref().problem().into_iter().for_each(|problem| self.report(section.span().start, problem));
        section.into_inner()
    }

    fn store(&mut self, StoreSection { url, grace }: StoreSection) -> Option<StoreSettings> {
        let database = match url {
            Some(url) => self.own_database(&url, "the store")?,
            None => OwnDatabase::Sqlite(self.folder().join("store.sqlite")),
        };
        Some(StoreSettings { database, grace: grace.map_or(StoreSettings::DEFAULT_GRACE, |period| period.0) })
    }

    fn own_database(&mut self, url: &Spanned<String>, user: &str) -> Option<OwnDatabase> {
        OwnDatabase::parse(url.get_ref(), self.folder(), user)
            .map_err(|problem| self.report(url.span().start, problem))
            .ok()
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
        let mut defaults = Plugin::new(section.path);
        if let Some(file) = defaults.file() {
            defaults.path = self.folder().join(expand_home(file));
        }
        let bounds = &mut defaults.compile_bounds;
        bounds.time = section.compile_timeout.map_or(bounds.time, |period| period.0);
        bounds.memory = section.max_compile_memory.map_or(bounds.memory, |size| size.as_u64());
        Plugin {
            settings: serde_json::json!(section.settings),
            sha256: section.sha256,
            audience: Audience { orgs: section.orgs, datasources: section.datasources },
            tier: section.tier,
            sees_rows: section.sees_rows,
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
        match section.url.and_then(|url| self.own_database(&url, "the audit trail")) {
            Some(OwnDatabase::Sqlite(path)) => audit.path = Some(path),
            Some(OwnDatabase::Postgres(server)) => audit.server = Some(server),
            None => {}
        }
        audit
    }

    fn limits(&mut self, section: LimitsSection) -> Overrides {
        section.into_iter().fold(Overrides::new(), |limits, (name, value)| {
            let json = serde_json::to_value(value.get_ref()).unwrap_or_default();
            Overrides::new()
                .set(&name, json.clone())
                .problems()
                .for_each(|problem| self.report(value.span().start, problem));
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

    fn datasource(&mut self, name: String, section: Spanned<DatasourceSection>) -> Datasource {
        let (start, section) = (section.span().start, section.into_inner());
        let (offset, located) = match (section.url, section.url_template) {
            (Some(url), None) => {
                (url.span().start, Datasource::at(name, Location::parse(url.get_ref().as_ref(), self.folder())))
            }
            (None, Some(url)) => (url.span().start, Datasource::from_template(name, url.get_ref(), self.folder())),
            _ => (start, Datasource::at(name, Err("a datasource needs either `url` or `url_template`".to_owned()))),
        };
        let datasource = Datasource {
            description: section.description,
            descriptions: section.descriptions,
            limits: self.limits(section.limits),
            scope: section.scope,
            session: section.session,
            max_connections: section.max_connections,
            ..located
        };
        let problems = datasource.location.clone().err().into_iter().chain(datasource.problems());
        problems.for_each(|problem| self.report(offset, problem));
        datasource
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(self.path)
    }

    fn report(&mut self, offset: usize, problem: impl std::fmt::Display) {
        let line = self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
        self.problems.push(format!("{}, line {line}: {problem}", self.path.display()));
    }

    /// It does not show the line, which may hold a secret.
    fn report_toml(&mut self, error: &toml::de::Error) {
        self.report(error.span().map_or(0, |span| span.start), without_value(error.message()));
    }
}
