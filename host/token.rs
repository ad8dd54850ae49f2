//! Bearer tokens, of which only digests are kept.

use std::fmt;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use sha2::{Digest, Sha256};

use crate::text::{check_label, parse_time};

/// The SHA-256 of a bearer token. Tokens are long and random, so a slow hash would add nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct TokenDigest([u8; 32]);

/// It is written as its digest alone, or as a table.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(remote = "Self", deny_unknown_fields)]
pub(crate) struct Token {
    pub(crate) digest: TokenDigest,
    pub(crate) name: Option<Label>,
    pub(crate) user: Option<Label>,
    pub(crate) role: Option<Label>,
    pub(crate) expires: Option<Expiry>,
}

/// Short text that is safe in a log.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Label(pub(crate) String);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Expiry(Timestamp);

impl TokenDigest {
    pub(crate) fn of(token: &str) -> Self {
        Self(Sha256::digest(token).into())
    }

    /// A new token, and its digest.
    pub(crate) fn generate() -> Result<(String, Self), String> {
        let mut secret = [0; 32];
        getrandom::fill(&mut secret).map_err(|error| format!("the system gave no randomness: {error}"))?;
        // The prefix lets secret scanners recognise a token that has leaked.
        let token = format!("sqlcordon_{}", BASE64_URL_SAFE_NO_PAD.encode(secret));
        let digest = Self::of(&token);
        Ok((token, digest))
    }

    pub(crate) fn id(&self) -> String {
        hex::encode(&self.0[..8])
    }
}

impl Token {
    pub(crate) fn bare(digest: TokenDigest) -> Self {
        Self { digest, name: None, user: None, role: None, expires: None }
    }

    /// What the log and the audit trail call it.
    pub(crate) fn name_or_id(&self) -> String {
        self.name.as_ref().map_or_else(|| self.digest.id(), |name| name.0.clone())
    }

    pub(crate) fn has_expired(&self) -> bool {
        self.expires.is_some_and(|Expiry(end)| end <= Timestamp::now())
    }
}

impl Serialize for Token {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Token {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(DigestOrTable)
    }
}

struct DigestOrTable;

impl<'de> Visitor<'de> for DigestOrTable {
    type Value = Token;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a digest, or a table with one")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Token, E> {
        text.to_owned().try_into().map(Token::bare).map_err(E::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Token, A::Error> {
        Token::deserialize(MapAccessDeserializer::new(table))
    }
}

impl TryFrom<String> for TokenDigest {
    type Error = &'static str;

    /// The error does not quote the text, which may well be the token itself.
    fn try_from(text: String) -> Result<Self, Self::Error> {
        let digest = text.strip_prefix("sha256:").and_then(|digits| hex::decode(digits).ok()?.try_into().ok());
        digest.map(Self).ok_or("a token is given as sha256: and 64 hex digits; `sqlcordon token` makes one")
    }
}

impl From<TokenDigest> for String {
    fn from(digest: TokenDigest) -> Self {
        format!("sha256:{}", hex::encode(digest.0))
    }
}

impl TryFrom<String> for Label {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        check_label(&text).map(|()| Self(text))
    }
}

impl TryFrom<String> for Expiry {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        parse_time(&text).map(Self).ok_or("an expiry is a date or a time, such as 2027-06-01 or 2027-06-01T09:30Z")
    }
}

impl From<Expiry> for String {
    fn from(Expiry(time): Expiry) -> Self {
        time.to_string()
    }
}
