//! The settings in force, checked and ready to use. A call keeps the one that it began with.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::RwLock;

use super::Facts;
use super::LoadedDatasource;
use super::consistency::{check_audiences, check_datasources, check_tenants};
use super::named_tools::check_tools;
use crate::admission::Capacity;
use crate::audit::{Audit, AuditRecord};
use crate::config::Telemetry;
use crate::config::{
    Admin, Config, ConfigError, Datasource, Http, Known, Oidc, Org, Settings, StoreSettings, Tool, UserRole, Withdrawn,
};
use crate::engine::{Location, Server};
use crate::gates::{AddedGate, Audience, FunctionLists, Gate, Plugin, Tier, WasmGate};
use crate::limits::{Limits, Origin, Overrides};
use crate::os::Stamp;
use crate::tenants::OwnedToken;
use crate::threads::BACKGROUND;
use crate::token::TokenDigest;

/// Where a deployment's settings come from.
#[derive(Default)]
pub(crate) struct Inputs {
    pub(crate) file: Option<PathBuf>,
    pub(crate) code: Config,
    pub(crate) gates: Vec<Arc<dyn Gate>>,
    /// Whether only the plugins in `code` are loaded.
    pub(crate) ignores_plugins_of_file: bool,
    /// Whether the embedder supplies further organisations.
    pub(crate) has_org_provider: bool,
    /// Whether the limits in `code` also cap those of organisations and datasources.
    pub(crate) limits_are_ceiling: bool,
    /// Whether the audit trail's retention is ignored, so that no row is deleted.
    pub(crate) keeps_all_rows: bool,
    /// Whether engines are loaded in the background, so that a server can answer its client meanwhile.
    pub(crate) loads_in_background: bool,
    /// Keeps one datasource: the one of this name, or else a new one at this path or URL.
    pub(crate) only: Option<OsString>,
    /// It is told of each call that ends, and must not block.
    pub(crate) observer: Option<Observer>,
}

pub(crate) type Observer = Arc<dyn Fn(&AuditRecord, &Facts, &Deployment) + Send + Sync>;

pub(crate) struct Deployment {
    pub(crate) limits: Limits,
    pub(crate) ceiling: Overrides,
    pub(crate) capacity: Capacity,
    pub(crate) datasources: BTreeMap<String, Arc<LoadedDatasource>>,
    /// Whether its only datasource was named by its location, and not configured.
    pub(crate) is_ad_hoc: bool,
    /// The names of all configured datasources, also of those that it does not serve.
    configured: Vec<String>,
    pub(crate) tools: BTreeMap<String, Tool>,
    pub(crate) orgs: BTreeMap<String, Arc<Org>>,
    pub(crate) plans: BTreeMap<String, Settings>,
    /// Of those that a caller's credentials name, the first holds.
    pub(crate) roles: Vec<Arc<UserRole>>,
    pub(super) tier: Tier,
    pub(crate) functions: Arc<FunctionLists>,
    pub(crate) gates: Vec<(Audience, AddedGate)>,
    pub(crate) tokens: HashMap<TokenDigest, OwnedToken>,
    pub(crate) admin: Admin,
    /// What later files have taken away, though they did not load.
    pub(crate) withdrawn: RwLock<Withdrawn>,
    pub(crate) oidc: Option<Oidc>,
    pub(crate) http: Http,
    pub(crate) telemetry: Telemetry,
    /// It stays set over reloads, so that removing the last token shuts all callers out, and does not let all in.
    pub(crate) needs_credentials: bool,
    /// It stays set over reloads, so that removing the last organisation gives it nothing, and not everything.
    pub(super) has_tenants: bool,
    pub(crate) store: Option<StoreSettings>,
    /// What `${file:…}` named.
    pub(crate) secret_files: Vec<PathBuf>,
    /// As they were before they were read.
    pub(crate) gate_files: Vec<(PathBuf, Option<Stamp>)>,
    pub(crate) audit: Audit,
    pub(crate) org_limits: Option<Server>,
    /// Unusable values that were skipped.
    pub(crate) warnings: Vec<String>,
}

impl Deployment {
    /// Empty for a name that a caller has made up, so that labels and the names of spans stay few.
    pub(crate) fn known_tool<'a>(&self, name: &'a str) -> &'a str {
        if Tool::BUILT_IN.contains(&name) || self.tools.contains_key(name) { name } else { "" }
    }

    /// Engines of `previous` are kept, with their connections, where the location is the same.
    pub(crate) fn new(inputs: &Inputs, previous: Option<&Self>) -> Result<Self, ConfigError> {
        let (file, code) = (Config::load(inputs.file.as_ref())?, inputs.code.clone());
        let environment = Overrides::from_environment();
        let limits = Limits::recommended()
            .replaced_by(&file.limits, Origin::Config)
            .replaced_by(&environment, Origin::Environment)
            .replaced_by(&code.limits, Origin::Flag);
        let mut datasources: BTreeMap<String, Datasource> =
            file.datasources.into_iter().chain(code.datasources).map(|source| (source.name.clone(), source)).collect();
        let orgs: BTreeMap<String, Arc<Org>> =
            file.orgs.into_iter().chain(code.orgs).map(|org| (org.name.clone(), org.into())).collect();
        let of_file = file.roles.into_iter().filter(|role| code.roles.iter().all(|own| own.name != role.name));
        let roles: Vec<Arc<UserRole>> = of_file.chain(code.roles.clone()).map(Arc::new).collect();
        let (configured, plans) = (Vec::from_iter(datasources.keys().cloned()), file.plans);
        let plugins: Vec<Plugin> =
            file.plugins.into_iter().filter(|_| !inputs.ignores_plugins_of_file).chain(code.plugins).collect();
        let store = code.store.or(file.store);
        let has_other_orgs = store.is_some() || inputs.has_org_provider;
        let problems = [
            check_datasources(&code.limits, &datasources),
            check_tools(&file.tools, &datasources, &file.functions),
            check_tenants(&orgs, &roles, &Known::of(&configured, &file.tools, &plans, &roles)),
            check_audiences(&plugins, &datasources, Some(&orgs).filter(|orgs| !orgs.is_empty() && !has_other_orgs)),
        ];
        ConfigError::unless_empty(problems.concat())?;
        let gate_files = plugins.iter().filter_map(Plugin::stamped_file).collect();
        let mut gates = plugins.into_iter().map(load_plugin).collect::<Result<Vec<_>, _>>()?;
        gates.extend(inputs.gates.iter().map(|gate| (Audience::default(), AddedGate::Embedded(gate.clone()))));

        let is_ad_hoc = inputs.only.as_ref().is_some_and(|only| {
            datasources.retain(|name, _| **name == *only);
            // A name that was a datasource at the start does not become a path by being removed.
            datasources.is_empty() && previous.is_none_or(|previous| previous.is_ad_hoc)
        });
        if let Some(url) = inputs.only.as_ref().filter(|_| is_ad_hoc) {
            let location = Location::parse(url, Path::new("")).map_err(ConfigError::new)?;
            let name = location.default_name();
            datasources.insert(name.clone(), Datasource::at(name, Ok(location)));
        }

        let mut warnings: Vec<String> =
            environment.problems().map(|problem| format!("in the environment, {problem}; ignoring it")).collect();
        for org in orgs.values() {
            let describe = |problem| format!("for organisation {}, {problem}; using the deployment's value", org.name);
            warnings.extend(org.settings.limits.problems().map(describe));
        }
        if store.is_none()
            && plans.values().chain(orgs.values().map(|org| &org.settings)).any(|own| own.quota.is_some())
        {
            tracing::warn!("without a [store], each quota starts anew when this process does");
        }
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));

        let datasources = (datasources.into_iter())
            .map(|(name, settings)| Ok((name, Arc::new(LoadedDatasource::new(settings, previous)?))))
            .collect::<Result<BTreeMap<_, _>, ConfigError>>()?;
        load_engines(&datasources, inputs.loads_in_background)?;
        datasources.values().for_each(|loaded| loaded.limit_connections());
        let ceiling = if inputs.limits_are_ceiling { code.limits } else { Overrides::new() };
        let capacity = code.capacity.or(file.capacity).unwrap_or_default();
        let mut audit = code.audit.or(file.audit).unwrap_or_default();
        audit.retention.take_if(|_| inputs.keeps_all_rows);
        let owned = orgs.values().flat_map(|org| org.settings.tokens.iter().flatten().map(|token| (&*org.name, token)));
        let tokens: HashMap<_, _> =
            owned.map(|(org, token)| (token.digest, (org.into(), token.clone().into()))).collect();
        let has_credentials = !tokens.is_empty() || file.oidc.is_some() || store.is_some();
        let needs_credentials = has_credentials || previous.is_some_and(|previous| previous.needs_credentials);
        let has_tenants = needs_credentials
            || has_other_orgs
            || !orgs.is_empty()
            || previous.is_some_and(|previous| previous.has_tenants);
        Ok(Self {
            limits,
            ceiling,
            capacity,
            datasources,
            is_ad_hoc,
            configured,
            tools: file.tools,
            orgs,
            plans,
            roles,
            tier: code.tier.or(file.tier).unwrap_or_default(),
            functions: Arc::new(file.functions),
            gates,
            tokens,
            admin: file.admin,
            withdrawn: RwLock::default(),
            oidc: file.oidc,
            http: file.http,
            telemetry: file.telemetry,
            needs_credentials,
            has_tenants,
            store,
            secret_files: file.secret_files,
            gate_files,
            audit,
            org_limits: file.org_limits,
            warnings,
        })
    }

    pub(crate) fn role(&self, name: &str) -> Option<&Arc<UserRole>> {
        self.roles.iter().find(|role| role.name == name)
    }

    /// What the settings of an organisation in the store may refer to.
    pub(crate) fn known(&self) -> Known<'_> {
        Known::of(&self.configured, &self.tools, &self.plans, &self.roles)
    }

    /// Whether that is the store or the audit trail.
    pub(super) fn writes_to(&self, location: &Location) -> bool {
        let store = self.store.as_ref().map(|store| store.database.clone());
        store.into_iter().chain(self.audit.database()).any(|own| own.is_at(location))
    }

    /// For a config file that did not load.
    pub(super) fn withdraw_by(&self, path: &Path) {
        let tenants = self.tokens.keys().map(|digest| ("orgs", *digest));
        let admins = self.admin.tokens.iter().map(|token| ("admin", token.digest));
        let mut withdrawn = self.withdrawn.read().clone();
        withdrawn.add(path, tenants.chain(admins));
        *self.withdrawn.write() = withdrawn;
    }
}

/// An engine that is not loaded here is loaded by its first call, which also hears of any failure.
fn load_engines(datasources: &BTreeMap<String, Arc<LoadedDatasource>>, in_background: bool) -> Result<(), ConfigError> {
    let unloaded = datasources.values().filter(|datasource| !datasource.engine.is_loaded());
    let one_of_each: HashMap<_, _> = unloaded.map(|datasource| (datasource.engine.dialect(), datasource)).collect();
    for datasource in one_of_each.into_values() {
        let (name, engine) = (&datasource.name, datasource.engine.clone());
        if in_background {
            BACKGROUND.spawn(move || engine.load());
        } else if !engine.loads_slowly() {
            engine.load().map_err(|problem| ConfigError::new(format!("datasource {name}: {problem}")))?;
        }
    }
    Ok(())
}

fn load_plugin(plugin: Plugin) -> Result<(Audience, AddedGate), ConfigError> {
    let gate = WasmGate::load(&plugin)
        .map_err(|problem| ConfigError::new(format!("gate {}: {problem}", plugin.path.display())))?;
    Ok((plugin.audience, AddedGate::Plugin(Arc::new(gate))))
}
