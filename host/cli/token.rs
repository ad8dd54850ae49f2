//! `sqlcordon token`.

use anyhow::Result;
use serde_json::json;

use super::arguments::{Format, Options};
use super::output;
use crate::token::TokenDigest;

pub(super) fn run(options: &Options) -> Result<bool> {
    let (token, digest) = TokenDigest::generate().map_err(anyhow::Error::msg)?;
    let digest = String::from(digest);
    if options.format == Format::Json {
        output::json(&json!({"token": token, "digest": digest}))?;
    } else {
        output::line(&format!("token:  {token}"))?;
        output::line(&format!("digest: {digest}"))?;
        output::note(
            "Give the token to the client; it is stored nowhere. Add the digest to the `tokens` of its organisation, or of [admin].",
        );
    }
    Ok(true)
}
