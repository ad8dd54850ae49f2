//! The settings in force, checked and ready to use. A call keeps the one that it began with.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::LoadedDatasource;
use crate::admission::Capacity;
use crate::audit::Audit;
use crate::config::{Config, ConfigError, Datasource, Http, NAME_IS_RESERVED, OPERATOR, Oidc, Org, TokenDigest};
use crate::engine::{Location, Server};
use crate::envelope::{Refusal, RefusalKind};
use crate::gates::{Audience, FunctionLists, Gate, Plugin, Tier, WasmGate};
use crate::limits::{Limits, Origin, Overrides};
use crate::text::{LONGEST_NAME, cut};
use crate::threads::BACKGROUND;

/// Where a deployment's settings come from.
#[derive(Default)]
pub(crate) struct Inputs {
    pub(crate) file: Option<PathBuf>,
    pub(crate) code: Config,
    pub(crate) gates: Vec<Arc<dyn Gate>>,
    /// Whether the limits in `code` also cap those of organisations and datasources.
    pub(crate) limits_are_ceiling: bool,
    /// Whether the audit trail's retention is ignored, so that no row is deleted.
    pub(crate) keeps_all_rows: bool,
    /// Whether engines are loaded in the background, so that a server can answer its client meanwhile.
    pub(crate) loads_in_background: bool,
    /// Keeps one datasource: the one of this name, or else a new one at this path or URL.
    pub(crate) only: Option<OsString>,
}

pub(crate) struct Deployment {
    pub(crate) limits: Limits,
    pub(crate) ceiling: Overrides,
    pub(crate) capacity: Capacity,
    pub(crate) datasources: BTreeMap<String, Arc<LoadedDatasource>>,
    pub(crate) orgs: BTreeMap<String, Org>,
    tier: Tier,
    pub(crate) functions: Arc<FunctionLists>,
    pub(crate) gates: Vec<(Audience, Arc<dyn Gate>)>,
    /// The organisation that each static token stands for.
    pub(crate) tokens: HashMap<TokenDigest, Arc<str>>,
    pub(crate) oidc: Option<Oidc>,
    pub(crate) http: Http,
    /// It stays set over reloads, so that removing the last token shuts all callers out, and does not let all in.
    pub(crate) needs_credentials: bool,
    /// It stays set over reloads, so that removing the last organisation gives it nothing, and not everything.
    has_tenants: bool,
    pub(crate) audit: Audit,
    pub(crate) org_limits: Option<Server>,
    /// Unusable values that were skipped.
    pub(crate) warnings: Vec<String>,
}

impl Deployment {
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
        let mut orgs: BTreeMap<String, Org> =
            file.orgs.into_iter().chain(code.orgs).map(|org| (org.name.clone(), org)).collect();
        let plugins: Vec<Plugin> = file.plugins.into_iter().chain(code.plugins).collect();
        check(&code.limits, &datasources, &orgs, &plugins)?;
        let mut gates = plugins.into_iter().map(load_plugin).collect::<Result<Vec<_>, _>>()?;
        gates.extend(inputs.gates.iter().map(|gate| (Audience::default(), gate.clone())));

        let is_ad_hoc = inputs.only.as_ref().is_some_and(|only| {
            datasources.retain(|name, _| **name == *only);
            // A name that was a datasource at the start does not become a path by being removed.
            datasources.is_empty()
                && previous.is_none_or(|previous| previous.datasources.values().any(|source| source.is_ad_hoc))
        });
        if let Some(url) = inputs.only.as_ref().filter(|_| is_ad_hoc) {
            let location = Location::parse(url, Path::new("")).map_err(ConfigError::new)?;
            let name = location.default_name();
            datasources.insert(name.clone(), Datasource::at(name, Ok(location)));
            // It may share its name with a configured datasource, but not that one's tenants.
            orgs.values_mut().for_each(|org| org.datasources.clear());
        }

        let mut warnings: Vec<String> =
            environment.problems().map(|problem| format!("in the environment, {problem}; ignoring it")).collect();
        for org in orgs.values() {
            let describe = |problem| format!("for organisation {}, {problem}; using the deployment's value", org.name);
            warnings.extend(org.limits.problems().map(describe));
        }
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));

        let datasources = (datasources.into_iter())
            .map(|(name, settings)| Ok((name, Arc::new(LoadedDatasource::new(settings, is_ad_hoc, &orgs, previous)?))))
            .collect::<Result<BTreeMap<_, _>, ConfigError>>()?;
        load_engines(&datasources, inputs.loads_in_background)?;
        datasources.values().for_each(|loaded| loaded.engine.set_max_connections(loaded.settings.max_connections));
        let ceiling = if inputs.limits_are_ceiling { code.limits } else { Overrides::new() };
        let capacity = code.capacity.or(file.capacity).unwrap_or_default();
        let mut audit = code.audit.or(file.audit).unwrap_or_default();
        audit.retention.take_if(|_| inputs.keeps_all_rows);
        let tokens: HashMap<_, _> =
            orgs.values().flat_map(|org| org.tokens.iter().map(|digest| (*digest, org.name.as_str().into()))).collect();
        let needs_credentials =
            !tokens.is_empty() || file.oidc.is_some() || previous.is_some_and(|previous| previous.needs_credentials);
        let has_tenants =
            needs_credentials || !orgs.is_empty() || previous.is_some_and(|previous| previous.has_tenants);
        let (tier, functions) = (code.tier.or(file.tier).unwrap_or_default(), Arc::new(file.functions));
        let (oidc, http, org_limits) = (file.oidc, file.http, file.org_limits);
        Ok(Self {
            limits,
            ceiling,
            capacity,
            datasources,
            orgs,
            tier,
            functions,
            gates,
            tokens,
            oidc,
            http,
            needs_credentials,
            has_tenants,
            audit,
            org_limits,
            warnings,
        })
    }

    pub(crate) fn tier_of(&self, org: &str) -> Tier {
        self.orgs.get(org).and_then(|org| org.tier).unwrap_or(self.tier)
    }

    pub(crate) fn datasources_of(&self, org: &str) -> Vec<&Arc<LoadedDatasource>> {
        match self.orgs.get(org) {
            Some(org) => org.datasources.iter().filter_map(|name| self.datasources.get(name)).collect(),
            None if self.is_unrestricted(org) => self.datasources.values().collect(),
            None => Vec::new(),
        }
    }

    /// The refusal depends only on what `org` may see, so it cannot tell what else exists.
    pub(crate) fn datasource(&self, org: &str, name: Option<&str>) -> Result<&Arc<LoadedDatasource>, Refusal> {
        let is_granted = |name: &&str| match self.orgs.get(org) {
            Some(org) => org.datasources.contains(*name),
            None => self.is_unrestricted(org),
        };
        if let Some(source) = name.filter(is_granted).and_then(|name| self.datasources.get(name)) {
            return Ok(source);
        }
        let visible = self.datasources_of(org);
        let reason = match (name, &*visible) {
            (None, [only]) => return Ok(only),
            (None, _) => format!("no datasource was named, and you have {}", visible.len()),
            (Some(name), _) => format!("no such datasource: {}", cut(name, LONGEST_NAME)),
        };
        let names: Vec<&str> = visible.iter().take(20).map(|source| &*source.name).collect();
        let remediation = match visible.len() - names.len() {
            _ if names.is_empty() => "Ask the operator to give your organisation a datasource.".to_owned(),
            0 => format!("Name one of your datasources: {}.", names.join(", ")),
            more => format!("Name one of your datasources: {}, and {more} more.", names.join(", ")),
        };
        Err(Refusal::new(RefusalKind::UnknownDatasource, reason, remediation))
    }

    fn is_unrestricted(&self, org: &str) -> bool {
        org == OPERATOR || !self.has_tenants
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

fn load_plugin(plugin: Plugin) -> Result<(Audience, Arc<dyn Gate>), ConfigError> {
    let gate = WasmGate::load(&plugin)
        .map_err(|problem| ConfigError::new(format!("gate {}: {problem}", plugin.path.display())))?;
    Ok((plugin.audience, Arc::new(gate)))
}

/// What holds only for the file's settings and the code's together, and what the code added.
fn check(
    limits: &Overrides,
    datasources: &BTreeMap<String, Datasource>,
    orgs: &BTreeMap<String, Org>,
    plugins: &[Plugin],
) -> Result<(), ConfigError> {
    let mut problems: Vec<String> = limits.problems().map(str::to_owned).collect();
    for (name, datasource) in datasources {
        let found = datasource.limits.problems().chain(datasource.location.as_ref().err().map(String::as_str));
        problems.extend(
            found
                .map(str::to_owned)
                .chain(datasource.problems())
                .map(|problem| format!("datasource {name}: {problem}")),
        );
    }
    for (name, org) in orgs {
        let unknown =
            org.datasources.iter().chain(org.scopes.keys()).filter(|datasource| !datasources.contains_key(*datasource));
        problems.extend(unknown.map(|datasource| format!("organisation {name}: no datasource is named {datasource}")));
        problems.extend(org.attributes.problems().map(|problem| format!("organisation {name}: {problem}")));
    }
    // A misspelt name or an empty list would switch the gate off.
    for Plugin { path, audience, .. } in plugins {
        if [&audience.orgs, &audience.datasources].into_iter().flatten().any(Vec::is_empty) {
            problems.push(format!("gate {}: an empty list applies it to nobody; remove the key", path.display()));
        }
        let orgs = audience
            .orgs
            .iter()
            .flatten()
            .filter(|name| !(orgs.is_empty() || orgs.contains_key(*name) || *name == OPERATOR));
        let datasources = audience.datasources.iter().flatten().filter(|name| !datasources.contains_key(*name));
        problems.extend(orgs.map(|name| format!("gate {}: no organisation is named {name}", path.display())));
        problems.extend(datasources.map(|name| format!("gate {}: no datasource is named {name}", path.display())));
    }
    if orgs.contains_key(OPERATOR) {
        problems.push(NAME_IS_RESERVED.to_owned());
    }
    ConfigError::unless_empty(problems)
}
