//! From a `snowflake:` URL to an origin, its credentials and the context of each statement.

use std::time::Duration;

use async_trait::async_trait;
use reqwest::header::{HeaderMap, HeaderValue};
use serde_json::{Value as Json, json};
use url::Url;

use crate::call::Fault;
use crate::engine::Server;
use crate::engine::remote::http::{self, Credentials, Issuer, Origin, RsaKey};
use crate::engine::remote::tls::Check;

const DOMAIN: &str = ".snowflakecomputing.com";

pub(super) struct Account {
    pub(super) origin: Origin,
    /// The database, schema, warehouse and role.
    pub(super) context: Json,
}

impl Account {
    pub(super) fn new(server: &Server) -> Result<Self, String> {
        let account = server.only_host()?.name.trim_end_matches(DOMAIN);
        if !account.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
            return Err("write the account as ORGANISATION-ACCOUNT, or as its locator".to_owned());
        }
        let public = || {
            Url::parse(&format!("https://{}{DOMAIN}", account.replace('_', "-")))
                .map_err(|error| format!("the account is unusable: {error}"))
        };
        let base = server.endpoint()?.map_or_else(public, Ok)?;

        let is_oauth =
            server.choice("authenticator", &["programmatic_access_token", "oauth", "snowflake_jwt"])? == Some("oauth");
        let (token_type, credentials) =
            match (server.text("user"), server.text("password"), server.file("private_key")?) {
                (Some(user), None, Some(pem)) => {
                    let subject = format!("{}.{user}", without_region(account)).to_uppercase();
                    ("KEYPAIR_JWT", Credentials::issued_by(KeyPair { key: RsaKey::from_pem(&pem)?, subject }))
                }
                (_, Some(token), None) => {
                    (if is_oauth { "OAUTH" } else { "PROGRAMMATIC_ACCESS_TOKEN" }, Credentials::Token(token.to_owned()))
                }
                _ => return Err(
                    "write snowflake://USER:TOKEN@ACCOUNT/DATABASE, or leave the token out and add private_key=FILE"
                        .to_owned(),
                ),
            };
        let mut headers = HeaderMap::new();
        headers.insert("X-Snowflake-Authorization-Token-Type", HeaderValue::from_static(token_type));
        headers.insert("Accept", HeaderValue::from_static("application/json"));

        let in_path = |place: usize| server.path.get(place).map(String::as_str);
        let names = [
            ("database", in_path(0)),
            ("schema", server.text("schema").or(in_path(1))),
            ("warehouse", server.text("warehouse")),
            ("role", server.text("role")),
        ];
        let context = Json::Object(
            names.into_iter().filter_map(|(key, name)| Some((key.to_owned(), as_stored(name?).into()))).collect(),
        );
        let tls = http::tls_for(server, &base, Check::ChainAndName)?;
        Ok(Self { origin: Origin::new(base, tls, headers, credentials)?, context })
    }
}

/// The API takes names as they are stored, so they are read as SQL would read them.
fn as_stored(name: &str) -> String {
    name.strip_prefix('"').and_then(|name| name.strip_suffix('"')).map_or_else(|| name.to_uppercase(), str::to_owned)
}

/// A locator is followed by its region and cloud, or by `privatelink`. A global one also has an id after a hyphen.
fn without_region(account: &str) -> &str {
    account.split(if account.contains(".global") { '-' } else { '.' }).next().unwrap_or(account)
}

/// <https://docs.snowflake.com/en/developer-guide/sql-api/authenticating>
struct KeyPair {
    key: RsaKey,
    subject: String,
}

#[async_trait]
impl Issuer for KeyPair {
    async fn issue(&self) -> Result<(String, Duration), Fault> {
        let Self { key, subject } = self;
        key.sign(None, json!({"iss": format!("{subject}.SHA256:{}", key.fingerprint), "sub": subject}))
    }
}
