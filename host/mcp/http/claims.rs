//! What a valid JWT says about its caller, in the shapes that identity providers send.

use std::collections::BTreeSet;
use std::fmt;

use serde::Deserialize;
use serde_json::Value as Json;

use crate::caller::Caller;
use crate::config::Oidc;
use crate::input::Attribute;

const DEFAULT_USER_CLAIM: &str = "sub";
/// OAuth writes these as one string with spaces.
const WORD_LISTS: [&str; 2] = ["scope", "scp"];

pub(super) struct Claims(pub(super) Json);

impl Claims {
    /// A string, a number, the items of a list, or the keys of an object.
    pub(super) fn names(&self, claim: &str) -> BTreeSet<String> {
        match find(&self.0, claim) {
            Some(Json::String(words)) if WORD_LISTS.contains(&claim) => words.split(' ').map(str::to_owned).collect(),
            Some(Json::Array(items)) => items.iter().filter_map(as_name).collect(),
            Some(Json::Object(members)) => members.keys().cloned().collect(),
            single => single.and_then(as_name).into_iter().collect(),
        }
    }

    /// Gives `caller` its user, its attributes and the first of `roles` that is named.
    pub(super) fn describe<'a>(
        &self,
        caller: &mut Caller,
        oidc: &Oidc,
        mut roles: impl Iterator<Item = &'a str>,
    ) -> Result<(), String> {
        let user_claim = oidc.user_claim.as_deref().unwrap_or(DEFAULT_USER_CLAIM);
        let user = self.get(user_claim)?.map(|user| as_name(user).ok_or(format!("the claim {user_claim} is not text")));
        caller.user = user.transpose()?;
        if let Some(claim) = &oidc.roles_claim {
            let named = self.get(claim).map(|_| self.names(claim))?;
            caller.role = roles.find(|role| named.contains(*role)).map(str::to_owned);
        }
        for (name, claim) in oidc.attribute_claims.pairs() {
            if let Some(value) = self.get(claim)? {
                let unfit = |_| format!("the claim {claim} is not text, an integer, a boolean or a list of those");
                caller.attributes.set(name.clone(), Attribute::deserialize(value).map_err(unfit)?);
            }
        }
        Ok(())
    }

    /// Entra ID leaves out a list of over 200 groups. Taking that for an empty one could give the caller more.
    fn get(&self, claim: &str) -> Result<Option<&Json>, String> {
        match self.0["_claim_names"].get(claim) {
            Some(_) => Err(format!("the claim {claim} was too long for the token; have the issuer send fewer values")),
            None => Ok(find(&self.0, claim)),
        }
    }
}

/// For the log.
impl fmt::Display for Claims {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "issuer {}, subject {}", self.0["iss"], self.0["sub"])
    }
}

/// Dots lead into objects, but a key may hold dots too, as a URL or a client's id does. The longest key wins.
fn find<'a>(value: &'a Json, path: &str) -> Option<&'a Json> {
    let within = |(dot, _): (usize, &str)| find(value.get(&path[..dot])?, &path[dot + 1..]);
    value.get(path).or_else(|| path.rmatch_indices('.').find_map(within)).filter(|found| !found.is_null())
}

fn as_name(value: &Json) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| Some(value.as_i64()?.to_string()))
}
