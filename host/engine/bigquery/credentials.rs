//! Google's credentials, found in the order of <https://google.aip.dev/auth/4110>.

use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{env, fs};

use async_trait::async_trait;
use reqwest::Method;
use rustls::ClientConfig;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::project::PUBLIC_ENDPOINT;
use crate::call::Fault;
use crate::engine::Server;
use crate::engine::remote::faults::{self, Cause};
use crate::engine::remote::http::{self, Credentials, Exchange, Issuer, Origin, RsaKey};
use crate::engine::remote::tls::Check;
use crate::engine::server::Author;
use crate::secure_url::SecureUrl;

/// The read-only scope allows neither inserting a job nor cancelling one.
const SCOPE: &str = "https://www.googleapis.com/auth/bigquery";
const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
const METADATA_PATH: &str = "computeMetadata/v1/instance/service-accounts/default/token";
const TIME_TO_RETRY: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
struct File {
    token_uri: Option<SecureUrl>,
    #[serde(flatten)]
    holder: Holder,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Holder {
    ServiceAccount { client_email: String, private_key: String, private_key_id: Option<String> },
    AuthorizedUser { client_id: String, client_secret: String, refresh_token: String },
}

/// With an `endpoint`, nothing else may be contacted, not even for a token.
pub(super) fn find(server: &Server, endpoint: Option<&Url>) -> Result<Credentials, String> {
    if let Some(token) = server.text("access_token") {
        return Ok(Credentials::Token(token.to_owned()));
    }
    if endpoint.is_some() && server.author == Author::Caller && server.text("credentials").is_none() {
        return Err(
            "a template with endpoint= gets no default credentials; give credentials= or access_token=".to_owned()
        );
    }
    let Some(text) = server.file("credentials")?.map_or_else(read_default_file, |text| Ok(Some(text)))? else {
        if endpoint.is_some() {
            return Err(
                "with endpoint=, the metadata server is not asked; give credentials= or access_token=".to_owned()
            );
        }
        return from_metadata_server(&env::var("GCE_METADATA_HOST").unwrap_or("metadata.google.internal".into()))
            .map(Credentials::issued_by);
    };
    // The parser's own message could quote a secret.
    let File { token_uri, holder } = serde_json::from_slice(&text).map_err(
        |_| "the credentials must be the JSON of a service_account or an authorized_user, with a token_uri on https",
    )?;
    let url =
        token_uri.map_or_else(|| Url::parse(TOKEN_URL), |given| Ok(given.url)).map_err(|error| error.to_string())?;
    let may_ask = endpoint.is_none_or(|endpoint| endpoint.origin() == url.origin());
    let grant = match holder {
        Holder::ServiceAccount { client_email, private_key, private_key_id } => {
            let account = ServiceAccount {
                email: client_email,
                key: RsaKey::from_pem(private_key.as_bytes())?,
                key_id: private_key_id,
            };
            if !may_ask {
                return Ok(Credentials::issued_by(account));
            }
            Grant::Assertion(account)
        }
        Holder::AuthorizedUser { .. } if !may_ask => {
            return Err("a user's credentials need their token_uri, which endpoint= rules out; use a service account"
                .to_owned());
        }
        Holder::AuthorizedUser { client_id, client_secret, refresh_token } => {
            Grant::Refresh { client_id, client_secret, refresh_token }
        }
    };
    let tls = endpoint.map(|endpoint| http::tls_for(server, endpoint, Check::ChainAndName)).transpose()?.flatten();
    Ok(Credentials::issued_by(TokenServer::new(url, tls, grant)?))
}

fn read_default_file() -> Result<Option<Vec<u8>>, String> {
    let named = env::var_os("GOOGLE_APPLICATION_CREDENTIALS").filter(|path| !path.is_empty()).map(PathBuf::from);
    let of_gcloud = || {
        let folder = env::var_os("CLOUDSDK_CONFIG").map(PathBuf::from);
        let folder = folder.or_else(|| Some(env::home_dir()?.join(".config/gcloud")))?;
        Some(folder.join("application_default_credentials.json")).filter(|path| path.exists())
    };
    named
        .or_else(of_gcloud)
        .map(|path| fs::read(&path).map_err(|error| format!("cannot read {}: {error}", path.display())))
        .transpose()
}

fn from_metadata_server(host: &str) -> Result<TokenServer, String> {
    let url = Url::parse(&format!("http://{host}/{METADATA_PATH}"))
        .map_err(|error| format!("GCE_METADATA_HOST is unusable: {error}"))?;
    TokenServer::new(url, None, Grant::Metadata)
}

struct ServiceAccount {
    email: String,
    key: RsaKey,
    key_id: Option<String>,
}

/// A token that the account signs for itself: <https://google.aip.dev/auth/4111>.
#[async_trait]
impl Issuer for ServiceAccount {
    async fn issue(&self) -> Result<(String, Duration), Fault> {
        self.key.sign(self.key_id.as_deref(), json!({"iss": self.email, "sub": self.email, "aud": PUBLIC_ENDPOINT}))
    }
}

enum Grant {
    Assertion(ServiceAccount),
    Refresh { client_id: String, client_secret: String, refresh_token: String },
    Metadata,
}

struct TokenServer {
    origin: Origin,
    url: Url,
    grant: Grant,
}

impl TokenServer {
    fn new(url: Url, tls: Option<ClientConfig>, grant: Grant) -> Result<Self, String> {
        Ok(Self { origin: Origin::new(url.clone(), tls, Default::default(), Credentials::None)?, url, grant })
    }
}

#[derive(Deserialize)]
struct Token {
    access_token: String,
    expires_in: u32,
}

#[async_trait]
impl Issuer for TokenServer {
    async fn issue(&self) -> Result<(String, Duration), Fault> {
        let form = match &self.grant {
            Grant::Assertion(ServiceAccount { email, key, key_id }) => {
                let (assertion, _) =
                    key.sign(key_id.as_deref(), json!({"iss": email, "scope": SCOPE, "aud": TOKEN_URL}))?;
                Some(json!({"grant_type": "urn:ietf:params:oauth:grant-type:jwt-bearer", "assertion": assertion}))
            }
            Grant::Refresh { client_id, client_secret, refresh_token } => {
                Some(json!({"grant_type": "refresh_token", "client_id": client_id, "client_secret": client_secret,
                    "refresh_token": refresh_token}))
            }
            Grant::Metadata => None,
        };
        let request = || match &form {
            Some(form) => self.origin.follow(Method::POST, &self.url).form(form),
            None => self.origin.follow(Method::GET, &self.url).header("Metadata-Flavor", "Google"),
        };
        let reply = match self.origin.exchange(Exchange::until(Instant::now() + TIME_TO_RETRY), request).await {
            Err(_) if form.is_none() => {
                return Err(faults::classify(Cause::NoCredentials, "ADC", "no file, and no metadata server", ""));
            }
            outcome => outcome?,
        };
        // The body stays out of the fault: it may hold a token.
        let cause = if reply.is_busy() { Cause::Unavailable } else { Cause::Login };
        let token: Token = reply
            .json()
            .map_err(|_| faults::classify(cause, reply.status.as_str(), "no access token was issued", ""))?;
        Ok((token.access_token, Duration::from_secs(token.expires_in.into())))
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn a_stand_in_metadata_server_is_asked_with_googles_header() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = from_metadata_server(&listener.local_addr().unwrap().to_string()).unwrap();
        let answer = async {
            let ((mut socket, _), mut request) = (listener.accept().await.unwrap(), vec![0; 1024]);
            let length = socket.read(&mut request).await.unwrap();
            socket.write_all(b"HTTP/1.0 200 OK\r\n\r\n{\"access_token\": \"t\", \"expires_in\": 60}").await.unwrap();
            String::from_utf8_lossy(&request[..length]).into_owned()
        };
        let (issued, request) = tokio::join!(server.issue(), answer);
        assert_eq!(issued.unwrap(), ("t".to_owned(), Duration::from_secs(60)));
        assert!(request.starts_with(&format!("GET /{METADATA_PATH} ")) && request.contains("metadata-flavor: Google"));
    }
}
