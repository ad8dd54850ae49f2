//! From a `bigquery:` URL to an origin and the settings of each job.

use bytesize::ByteSize;
use reqwest::{Method, RequestBuilder};
use url::Url;

use super::credentials;
use crate::engine::Server;
use crate::engine::remote::UrlParts;
use crate::engine::remote::http::Origin;

pub(super) const PUBLIC_ENDPOINT: &str = "https://bigquery.googleapis.com/";

pub(super) struct Project {
    pub(super) origin: Origin,
    pub(super) id: String,
    pub(super) dataset: String,
    pub(super) columns_query: String,
    pub(super) location: Option<String>,
    pub(super) max_bytes_billed: Option<u64>,
}

impl Project {
    pub(super) fn new(server: &Server) -> Result<Self, String> {
        let known = ["location", "max_bytes_billed", "credentials", "access_token", "endpoint", "sslrootcert"];
        let parts = UrlParts::of(server, &known)?;
        let [dataset] = &*parts.path else { return Err("write the URL as bigquery://PROJECT/DATASET".to_owned()) };
        if !(dataset.chars().chain(parts.host.chars())).all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
            return Err("a project's and a dataset's name can only have letters, digits, -, _ and .".to_owned());
        }
        let views = format!("`{}`.`{dataset}`.INFORMATION_SCHEMA", parts.host);
        // To BigQuery, zero means no limit.
        let size = |text: &str| text.parse::<ByteSize>().ok().map(|size| size.0).filter(|bytes| *bytes > 0);
        let max_bytes_billed = parts
            .text("max_bytes_billed")
            .map(|text| size(text).ok_or("max_bytes_billed must be a size above zero, such as 10GiB"));
        let endpoint = parts.endpoint()?;
        let credentials = credentials::find(&parts, endpoint.as_ref())?;
        let base = endpoint.map_or_else(|| Url::parse(PUBLIC_ENDPOINT), Ok).map_err(|error| error.to_string())?;
        Ok(Self {
            origin: Origin::new(base, parts.file("sslrootcert")?, Default::default(), credentials)?,
            dataset: dataset.clone(),
            columns_query: include_str!("columns.sql").replace("INFORMATION_SCHEMA", &views),
            location: parts.text("location").map(str::to_owned),
            max_bytes_billed: max_bytes_billed.transpose()?,
            id: parts.host,
        })
    }

    pub(super) fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        self.origin.request(method, &[&["bigquery", "v2", "projects", &self.id], path].concat())
    }
}
