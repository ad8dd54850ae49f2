//! The parts of a datasource's URL. No error quotes one, since any could be a misplaced secret.

use std::collections::BTreeMap;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use url::Url;

use crate::engine::Server;
use crate::secure_url::SecureUrl;

pub(in crate::engine) struct UrlParts {
    pub(in crate::engine) host: String,
    pub(in crate::engine) port: Option<u16>,
    pub(in crate::engine) user: Option<String>,
    pub(in crate::engine) password: Option<String>,
    pub(in crate::engine) path: Vec<String>,
    query: BTreeMap<&'static str, String>,
    folder: PathBuf,
}

impl UrlParts {
    /// `known` names the parameters that the engine takes, which may be written in any case.
    pub(in crate::engine) fn of(Server { url, folder, .. }: &Server, known: &[&'static str]) -> Result<Self, String> {
        let decode = |text: &str| {
            Some(percent_decode_str(text).decode_utf8_lossy().into_owned()).filter(|text| !text.is_empty())
        };
        let query = url
            .query_pairs()
            .map(|(name, value)| Some((among(known, &name)?, value.into_owned())))
            .collect::<Option<_>>();
        Ok(Self {
            host: url.host_str().and_then(decode).ok_or("the URL names no host")?.trim_matches(['[', ']']).to_owned(),
            port: url.port(),
            user: decode(url.username()),
            password: url.password().and_then(decode),
            path: url.path().split('/').filter_map(decode).collect(),
            query: query.ok_or_else(|| {
                format!("the URL has an unknown parameter; {}: takes {}", url.scheme(), known.join(", "))
            })?,
            folder: folder.clone(),
        })
    }

    pub(in crate::engine) fn text(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str)
    }

    /// Which of `values` the parameter has, in any case.
    pub(in crate::engine) fn choice(
        &self,
        name: &str,
        values: &[&'static str],
    ) -> Result<Option<&'static str>, String> {
        self.text(name)
            .map(|given| among(values, given).ok_or_else(|| format!("{name} must be one of {}", values.join(", "))))
            .transpose()
    }

    pub(in crate::engine) fn is_on(&self, name: &str) -> Result<bool, String> {
        Ok(self.choice(name, &["true", "false"])? == Some("true"))
    }

    /// A relative path starts at the config file's folder.
    pub(in crate::engine) fn file(&self, name: &str) -> Result<Option<Vec<u8>>, String> {
        let read = |path| {
            std::fs::read(self.folder.join(path))
                .map_err(|error| format!("cannot read the file that {name} names: {error}"))
        };
        self.text(name).map(read).transpose()
    }

    /// The URL's host and port. `ports` are the defaults without and with TLS.
    pub(in crate::engine) fn http_base(&self, is_secure: bool, ports: [u16; 2]) -> Result<Url, String> {
        let host = if self.host.contains(':') { format!("[{}]", self.host) } else { self.host.clone() };
        let (scheme, port) =
            (if is_secure { "https" } else { "http" }, self.port.unwrap_or(ports[usize::from(is_secure)]));
        Url::parse(&format!("{scheme}://{host}:{port}/"))
            .map_err(|error| format!("the URL's host is unusable: {error}"))
    }

    /// What stands in for a service's public address.
    pub(in crate::engine) fn endpoint(&self) -> Result<Option<Url>, String> {
        let parse = |text: &str| SecureUrl::try_from(text.to_owned()).map_err(|problem| format!("endpoint: {problem}"));
        Ok(self.text("endpoint").map(parse).transpose()?.map(|endpoint| endpoint.url))
    }
}

fn among(names: &[&'static str], given: &str) -> Option<&'static str> {
    names.iter().copied().find(|name| name.eq_ignore_ascii_case(given))
}
