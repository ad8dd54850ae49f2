//! What the engines on HTTP share: one origin, its credentials and its TLS.

mod credentials;
mod exchange;

use reqwest::header::HeaderMap;
use reqwest::{Client, Method, Request, RequestBuilder, Response, redirect};
use rustls::ClientConfig;
use url::Url;

pub(in crate::engine) use credentials::{Credentials, Issuer, RsaKey};
pub(in crate::engine) use exchange::{Exchange, Reply};

use super::faults;
use super::tls::{self, Check};
use crate::call::Fault;
use crate::engine::Server;

pub(in crate::engine) struct Origin {
    base: Url,
    client: Client,
    credentials: Credentials,
}

impl Origin {
    /// Without `tls`, the system's authorities are trusted. `headers` go with every request.
    pub(in crate::engine) fn new(
        base: Url,
        tls: Option<ClientConfig>,
        headers: HeaderMap,
        credentials: Credentials,
    ) -> Result<Self, String> {
        let builder =
            Client::builder().user_agent(concat!("sqlcordon/", env!("CARGO_PKG_VERSION"))).default_headers(headers);
        // A redirect or a proxy would take the credentials somewhere else.
        let builder = builder.redirect(redirect::Policy::none()).no_proxy();
        let builder = match tls {
            Some(tls) => builder.tls_backend_preconfigured(tls),
            None if base.scheme() == "https" => builder,
            // This spares loading the system's certificates.
            None => builder.tls_certs_only([]),
        };
        Ok(Self { base, client: builder.build().map_err(|error| format!("cannot set up TLS: {error}"))?, credentials })
    }

    /// Each of `segments` is escaped, and stays one segment.
    pub(in crate::engine) fn request(&self, method: Method, segments: &[&str]) -> RequestBuilder {
        let mut url = self.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        self.client.request(method, url)
    }

    /// For a URL that the server gave.
    pub(in crate::engine) fn follow(&self, method: Method, url: &Url) -> RequestBuilder {
        self.client.request(method, url.clone())
    }

    /// Sends once, with the credentials, and gives the reply as it streams in.
    pub(in crate::engine) async fn send(&self, request: RequestBuilder) -> Result<Response, Fault> {
        self.client.execute(self.authorise(request).await?).await.map_err(broken)
    }

    /// Adds the credentials. No retry would mend an error here.
    async fn authorise(&self, request: RequestBuilder) -> Result<Request, Fault> {
        let request = self.credentials.add_to(request).await?.build().map_err(broken)?;
        if request.url().origin() != self.base.origin() {
            return Err(faults::garbled(format!(
                "the server pointed to {}",
                request.url().origin().ascii_serialization()
            )));
        }
        Ok(request)
    }
}

/// None if the string says nothing of certificates.
pub(in crate::engine) fn tls_for(server: &Server, base: &Url, check: Check) -> Result<Option<ClientConfig>, String> {
    let file = ["sslrootcert", "sslcert"].into_iter().find(|name| server.text(name).is_some());
    match (base.scheme(), file) {
        ("https", None) if check == Check::ChainAndName => Ok(None),
        ("https", _) => tls::config(server, check, tls::Client::Http).map(Some),
        (_, Some(name)) => Err(format!("the URL has {name}, and does not ask for TLS")),
        (_, None) => Ok(None),
    }
}

pub(in crate::engine) fn broken(error: reqwest::Error) -> Fault {
    faults::broken(&error.without_url())
}

/// The body, or a little more than its first `most` bytes.
pub(in crate::engine) async fn read_body(mut response: Response, most: u64) -> reqwest::Result<Vec<u8>> {
    let mut body = Vec::new();
    while body.len() as u64 <= most
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}
