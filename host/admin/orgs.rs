//! `/api/orgs`: the organisations of the store, and those of the config file, which are read-only.

use std::collections::{BTreeMap, HashSet};
use std::ops::Bound;
use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::error::{Error, read};
use super::input::{Body, Parameters, cut_page};
use super::{Admin, tokens};
use crate::Cordon;
use crate::config::{NAME_IS_RESERVED, OPERATOR, Org, Per, Quota, Settings};
use crate::tenants::{Amounts, Store};
use crate::text::LONGEST_NAME;
use crate::token::{Token, TokenDigest};

/// What [`get`] adds to an organisation's keys. [`put`] ignores them, so that it takes what that gave.
const ADDED_KEYS: [&str; 4] = ["name", "source", "used", "quota_in_force"];

pub(super) async fn list(State(cordon): State<Cordon>, mut parameters: Parameters) -> Result<Json<Value>, Error> {
    let [search, after] = ["search", "after"].map(|name| parameters.text(name).unwrap_or_default());
    let (size, search, deployment) = (parameters.finish("limit")?, search.to_ascii_lowercase(), cordon.deployment());
    let of_file = deployment.orgs.range::<str, _>((Bound::Excluded(&*after), Bound::Unbounded));
    let of_file = of_file.filter(|(name, _)| name.to_ascii_lowercase().contains(&search)).take(size as usize + 1);
    let mut found: BTreeMap<String, Value> = of_file.map(|(name, org)| (name.clone(), describe(org, "file"))).collect();
    if let Some(store) = store_of(&cordon) {
        for org in read(move || store.orgs(&search, &after, size + 1)).await? {
            found.entry(org.name.clone()).or_insert_with(|| describe(&org, "store"));
        }
    }
    let mut page = Vec::from_iter(found);
    let next = cut_page(&mut page, size, |(name, _)| name);
    Ok(Json(json!({"orgs": Vec::from_iter(page.into_iter().map(|(_, org)| org)), "next": next})))
}

pub(super) async fn get(State(cordon): State<Cordon>, Path(name): Path<String>) -> Result<Json<Value>, Error> {
    let deployment = cordon.deployment();
    let describe = |org: &Org, source| {
        let of_plan = org.settings.plan.as_ref().and_then(|plan| deployment.plans.get(plan)?.quota);
        let mut shown = describe(org, source);
        shown["quota_in_force"] = org.settings.quota.or(of_plan).map(describe_quota).into();
        shown
    };
    let (mut shown, tokens) = match (deployment.orgs.get(&name), store_of(&cordon)) {
        (Some(org), _) => (describe(org, "file"), org.settings.tokens.clone().unwrap_or_default()),
        (None, Some(store)) => {
            let (org, tokens) = find(&store, &name).await?;
            (describe(&org, "store"), tokens)
        }
        (None, None) => return Err(no_such_org()),
    };
    shown["tokens"] = tokens.iter().map(tokens::describe).collect();
    if let Some(store) = store_of(&cordon) {
        cordon.flush_usage().await;
        let counts = read(move || Ok(store.usage_of(&[name.into()])?.into_values().next().unwrap_or_default())).await?;
        let used = |per: Per| {
            let Amounts { calls, run_us, fuel } = counts.during(per, Timestamp::now());
            (per.name().to_owned(), json!({"calls": calls, "run_ms": run_us as f64 / 1e3, "fuel": fuel}))
        };
        shown["used"] = Map::from_iter(Per::ALL.map(used)).into();
    }
    Ok(Json(shown))
}

pub(super) async fn put(
    State(cordon): State<Cordon>,
    Extension(admin): Extension<Admin>,
    Path(name): Path<String>,
    Body(body): Body,
) -> Result<(StatusCode, Json<Value>), Error> {
    check_name(&name).map_err(|problem| Error::invalid("name", problem))?;
    let store = writable(&cordon, &name)?;
    let mut body = body.ok_or_else(|| Error::invalid("body", "it is empty; send {} for no settings"))?;
    let shown_tokens = remove_added_keys(&mut body, &name)?;
    let (settings, deployment) = (Settings::parse(body.clone())?, cordon.deployment());
    let known = deployment.known();
    let problems = settings.problems(&known).into_iter().chain(settings.unusable_limits());
    if let Some(problem) = problems.chain(settings.unused_scopes(&known)).next() {
        return Err(problem.into());
    }
    check_tokens(&cordon, &store, &name, settings.tokens.clone().unwrap_or_default()).await?;

    let org = Org { name, settings };
    let (change, shown) = (admin.change(&org.name, "put_org", body), describe(&org, "store"));
    let existed = cordon.apply(change, move || store.put_org(&org.name, &org.settings, &shown_tokens)).await?;
    Ok((if existed { StatusCode::OK } else { StatusCode::CREATED }, Json(shown)))
}

pub(super) async fn delete(
    State(cordon): State<Cordon>,
    Extension(admin): Extension<Admin>,
    Path(name): Path<String>,
) -> Result<StatusCode, Error> {
    let store = writable(&cordon, &name)?;
    _ = find(&store, &name).await?;
    cordon.apply(admin.change(&name, "delete_org", json!({})), move || store.delete_org(&name)).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// The store, if that organisation can be changed there.
pub(super) fn writable(cordon: &Cordon, name: &str) -> Result<Arc<Store>, Error> {
    if cordon.deployment().orgs.contains_key(name) {
        return Err(Error::conflict("this organisation is in the config file, and is read-only here"));
    }
    store_of(cordon)
        .ok_or_else(|| Error::conflict("this host has no store; add [store] to its config file, and restart it"))
}

/// With its tokens.
pub(super) async fn find(store: &Arc<Store>, name: &str) -> Result<(Org, Vec<Token>), Error> {
    let (store, name) = (store.clone(), name.to_owned());
    read(move || store.org(&name)?.map(|org| Ok((org, store.tokens_of(&name)?))).transpose())
        .await?
        .ok_or_else(no_such_org)
}

pub(super) fn no_such_org() -> Error {
    Error::not_found("there is no organisation of that name")
}

fn store_of(cordon: &Cordon) -> Option<Arc<Store>> {
    cordon.stored_orgs().map(|stored| stored.store.clone())
}

fn describe(org: &Org, source: &str) -> Value {
    let mut shown = json!({"name": org.name, "source": source, "suspended": org.settings.suspended});
    let keys: Map<String, Value> = serde_json::from_str(&org.settings.written).unwrap_or_default();
    keys.into_iter().for_each(|(key, value)| shown[key] = value);
    shown
}

fn describe_quota(Quota { per, calls, run_time, fuel }: Quota) -> Value {
    json!({"per": per.name(), "calls": calls, "run_ms": run_time.map(|time| time.0.as_secs_f64() * 1e3), "fuel": fuel})
}

/// A name goes into URLs, logs and, through a template, paths.
fn check_name(name: &str) -> Result<(), &'static str> {
    let is_fit = name.len() <= LONGEST_NAME
        && name.starts_with(|c: char| c.is_alphanumeric() || c == '_')
        && !name.ends_with(char::is_whitespace)
        && !name.contains(|c: char| c.is_control() || c == '/' || c == '\\');
    match is_fit {
        _ if name == OPERATOR => Err(NAME_IS_RESERVED),
        true => Ok(()),
        false => {
            Err("it must start with a letter or a digit, and have up to 128 bytes and no slash or control character")
        }
    }
}

/// Gives the tokens that had an `id`, and so were copied from an earlier answer.
fn remove_added_keys(body: &mut Value, name: &str) -> Result<Vec<TokenDigest>, Error> {
    if body.get("name").is_some_and(|given| given != name) {
        return Err(Error::invalid("name", "it differs from the one in the path; an organisation cannot be renamed"));
    }
    let Some(keys) = body.as_object_mut() else { return Ok(Vec::new()) };
    keys.retain(|key, _| !ADDED_KEYS.contains(&&**key));
    let tokens =
        keys.get_mut("tokens").and_then(Value::as_array_mut).into_iter().flatten().filter_map(Value::as_object_mut);
    Ok(tokens
        .filter_map(|token| token.shift_remove("id").and(TokenDigest::deserialize(token.get("digest")?).ok()))
        .collect())
}

/// No token may stand for two callers.
async fn check_tokens(cordon: &Cordon, store: &Arc<Store>, org: &str, tokens: Vec<Token>) -> Result<(), Error> {
    let (deployment, store, org) = (cordon.deployment(), store.clone(), org.to_owned());
    let first_taken = read(move || {
        let mut seen: HashSet<_> = deployment.admin.tokens.iter().map(|token| token.digest).collect();
        for (place, Token { digest, .. }) in tokens.iter().enumerate() {
            let is_anothers = store.token(digest)?.is_some_and(|(owner, _)| *owner != *org);
            if is_anothers || deployment.tokens.contains_key(digest) || !seen.insert(*digest) {
                return Ok(Some(place));
            }
        }
        Ok(None)
    });
    first_taken
        .await?
        .map_or(Ok(()), |place| Err(Error::invalid(&format!("tokens.{place}"), "this token is already in use")))
}
