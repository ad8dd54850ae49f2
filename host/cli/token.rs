//! `sqlcordon token`.

use anyhow::{Result, anyhow};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::json;

use super::arguments::{Format, Options};
use super::output;
use crate::config::TokenDigest;

pub(super) fn run(options: &Options) -> Result<bool> {
    let mut secret = [0; 32];
    getrandom::fill(&mut secret).map_err(|error| anyhow!("the system gave no randomness: {error}"))?;
    // The prefix lets secret scanners recognise a token that has leaked.
    let token = format!("sqlcordon_{}", BASE64_URL_SAFE_NO_PAD.encode(secret));
    let digest = TokenDigest::of(&token).to_string();
    if options.format == Format::Json {
        output::json(&json!({"token": token, "digest": digest}))?;
    } else {
        output::line(&format!("token:  {token}"))?;
        output::line(&format!("digest: {digest}"))?;
        output::note(
            "Give the token to the client; it is stored nowhere. Add the digest to its organisation's `tokens`.",
        );
    }
    Ok(true)
}
