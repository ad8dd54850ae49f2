//! From a `bigquery:` URL to an origin and the settings of each job.

use bytesize::ByteSize;
use reqwest::{Method, RequestBuilder};
use url::Url;

use super::credentials;
use crate::engine::Server;
use crate::engine::remote::http::{self, Origin};
use crate::engine::remote::tls::Check;

pub(super) const PUBLIC_ENDPOINT: &str = "https://bigquery.googleapis.com/";

pub(super) struct Project {
    pub(super) origin: Origin,
    pub(super) id: String,
    /// The project that runs the jobs, and is billed for them.
    pub(super) payer: String,
    pub(super) dataset: String,
    pub(super) columns_query: String,
    pub(super) location: Option<String>,
    pub(super) max_bytes_billed: Option<u64>,
}

impl Project {
    pub(super) fn new(server: &Server) -> Result<Self, String> {
        let id = server.only_host()?.name.clone();
        let [dataset] = &*server.path else { return Err("write the URL as bigquery://PROJECT/DATASET".to_owned()) };
        if !(dataset.chars().chain(id.chars())).all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
            return Err("a project's and a dataset's name can only have letters, digits, -, _ and .".to_owned());
        }
        let views = format!("`{id}`.`{dataset}`.INFORMATION_SCHEMA");
        // To BigQuery, zero means no limit.
        let size = |text: &str| text.parse::<ByteSize>().ok().map(|size| size.0).filter(|bytes| *bytes > 0);
        let max_bytes_billed = server
            .text("max_bytes_billed")
            .map(|text| size(text).ok_or("max_bytes_billed must be a size above zero, such as 10GiB"));
        let endpoint = server.endpoint()?;
        let credentials = credentials::find(server, endpoint.as_ref())?;
        let base = endpoint.map_or_else(|| Url::parse(PUBLIC_ENDPOINT), Ok).map_err(|error| error.to_string())?;
        Ok(Self {
            origin: Origin::new(
                base.clone(),
                http::tls_for(server, &base, Check::ChainAndName)?,
                Default::default(),
                credentials,
            )?,
            dataset: dataset.clone(),
            columns_query: include_str!("columns.sql").replace("INFORMATION_SCHEMA", &views),
            location: server.text("location").map(str::to_owned),
            max_bytes_billed: max_bytes_billed.transpose()?,
            payer: server.text("billing_project").unwrap_or(&id).to_owned(),
            id,
        })
    }

    pub(super) fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        self.origin.request(method, &[&["bigquery", "v2", "projects", &self.payer], path].concat())
    }
}
