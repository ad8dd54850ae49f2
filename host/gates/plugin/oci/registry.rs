//! One visit to a registry, within a deadline.

use std::error::Error as _;
use std::io::Cursor;
use std::thread;
use std::time::Duration;

use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::{OciDistributionError as Error, OciErrorCode};
use oci_client::manifest::{
    IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE,
};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, RegistryOperation};
use tokio::time::timeout;

use super::credentials;
use super::layout::{Artifact, Layer};
use super::reference::Reference;
use crate::gates::plugin::source::sha256_of;
use crate::limits::Setting;
use crate::text::cut;

const TIME_TO_CONNECT: Duration = Duration::from_secs(10);
/// For a credential helper, a login and a manifest, which are all small.
const TIME_TO_ANSWER: Duration = Duration::from_secs(30);
/// For the largest gate, this needs 2 Mbit/s.
const TIME_TO_TRANSFER: Duration = Duration::from_secs(300);
/// Only the first can be a gate. A registry would report the others as missing unless they are asked for.
const MANIFESTS: [&str; 4] =
    [OCI_IMAGE_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, IMAGE_MANIFEST_LIST_MEDIA_TYPE];
const TAMPERED: &str = "what the registry sent does not match its digest";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Pull,
    Push,
}

pub(super) struct Registry<'a> {
    client: Client,
    reference: &'a Reference,
    login: RegistryAuth,
}

impl<'a> Registry<'a> {
    /// It blocks. It has a thread and a runtime of its own, since the caller may be inside another runtime.
    pub(super) fn visit<T: Send>(
        reference: &'a Reference,
        access: Access,
        work: impl AsyncFnOnce(&Self) -> Result<T, String> + Send,
    ) -> Result<T, String> {
        let cannot_start = |error| format!("cannot start the registry's client: {error}");
        let visit = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(cannot_start)?;
            let outcome = runtime.block_on(async { work(&Self::log_in(reference, access).await?).await });
            // A helper or a look-up of a name may still hang.
            runtime.shutdown_background();
            outcome
        };
        thread::scope(|scope| {
            let thread = thread::Builder::new().spawn_scoped(scope, visit).map_err(cannot_start)?;
            // The client panics at some malformed headers and tokens.
            thread.join().unwrap_or_else(|_| Err("the registry's answer cannot be understood".to_owned()))
        })
    }

    async fn log_in(reference: &'a Reference, access: Access) -> Result<Self, String> {
        let host = reference.0.registry().to_owned();
        let finding = timeout(TIME_TO_ANSWER, tokio::task::spawn_blocking(move || credentials::find(&host))).await;
        let late = || format!("Docker's credential helper gave no answer in {}", Setting::Time(TIME_TO_ANSWER));
        let login = finding.ok().and_then(Result::ok).ok_or_else(late)??;

        let operation = if access == Access::Push { RegistryOperation::Push } else { RegistryOperation::Pull };
        let connect = async |protocol| {
            let client = Client::try_from(settings(reference, access, protocol))?;
            client.auth(&reference.0, &login, operation).await.map(|_| client)
        };
        let connecting = async {
            match connect(ClientProtocol::Https).await {
                Err(Error::RequestError(error)) if error.is_connect() && reference.is_on_loopback() => {
                    connect(ClientProtocol::Http).await
                }
                outcome => outcome,
            }
        };
        let client = within(TIME_TO_ANSWER, &login, connecting).await?;
        Ok(Self { client, reference, login })
    }

    /// It is verified if the reference has a digest.
    pub(super) async fn manifest(&self) -> Result<Vec<u8>, String> {
        let pulling = self.client.pull_manifest_raw(&self.reference.0, &self.login, &MANIFESTS);
        let (manifest, _) = within(TIME_TO_ANSWER, &self.login, pulling).await?;
        verified(manifest.into(), self.reference.sha256())
    }

    pub(super) async fn layer(&self, layer: &Layer) -> Result<Vec<u8>, String> {
        // A write past the slice fails, which ends a download that is longer than the manifest says.
        let (mut bytes, digest) = (vec![0; layer.size], format!("sha256:{}", layer.sha256));
        let pulling = self.client.pull_blob(&self.reference.0, digest.as_str(), Cursor::new(&mut bytes[..]));
        within(TIME_TO_TRANSFER, &self.login, pulling).await?;
        verified(bytes, Some(&layer.sha256))
    }

    pub(super) async fn push(&self, artifact: Artifact) -> Result<(), String> {
        let pushing = async {
            for blob in [artifact.component, artifact.config] {
                let digest = format!("sha256:{}", sha256_of(&blob));
                self.client.push_blob(&self.reference.0, blob, &digest).await?;
            }
            let media_type = OCI_IMAGE_MEDIA_TYPE.parse().expect("a media type is a valid header");
            self.client.push_manifest_raw(&self.reference.0, artifact.manifest, media_type).await.map(drop)
        };
        within(TIME_TO_TRANSFER, &self.login, pushing).await
    }
}

fn settings(reference: &Reference, access: Access, protocol: ClientProtocol) -> ClientConfig {
    let mut settings = ClientConfig {
        protocol,
        // Every registry takes a blob in one request, and not every one takes it in pieces.
        use_monolithic_push: true,
        connect_timeout: Some(TIME_TO_CONNECT),
        // The time of an upload would count as silence.
        read_timeout: (access == Access::Pull).then_some(TIME_TO_ANSWER),
        user_agent: concat!("sqlcordon/", env!("CARGO_PKG_VERSION")),
        ..ClientConfig::default()
    };
    if reference.is_on_loopback() {
        // A login in plain HTTP must not go to the environment's proxy. Only a proxy of our own turns that off.
        settings.http_proxy = Some(format!("http://{}", reference.0.registry()));
        settings.no_proxy = Some("*,0.0.0.0/0,::/0".to_owned());
    }
    settings
}

fn verified(bytes: Vec<u8>, sha256: Option<&str>) -> Result<Vec<u8>, String> {
    if sha256.is_none_or(|sha256| sha256_of(&bytes) == sha256) { Ok(bytes) } else { Err(TAMPERED.to_owned()) }
}

async fn within<T>(
    time: Duration,
    login: &RegistryAuth,
    request: impl Future<Output = Result<T, Error>>,
) -> Result<T, String> {
    let late = |_| format!("the registry took longer than {}", Setting::Time(time));
    timeout(time, request).await.map_err(late)?.map_err(|error| explain(error, login))
}

/// It leaves out URLs and the bodies of answers, which may hold a token.
fn explain(error: Error, login: &RegistryAuth) -> String {
    let denied = || match login {
        RegistryAuth::Anonymous => "the registry wants a login, and Docker's config.json has none: use `docker login`",
        _ => "the registry refuses the login in Docker's config.json, or gives it no right to this",
    };
    match error {
        Error::AuthenticationFailure(_)
        | Error::UnauthorizedError { .. }
        | Error::ServerError { code: 401 | 403, .. } => denied().to_owned(),
        Error::ServerError { code, .. } => format!("the registry answered with HTTP status {code}"),
        Error::RegistryError { envelope, .. } => match envelope.errors.first().map(|error| &error.code) {
            Some(OciErrorCode::Unauthorized | OciErrorCode::Denied) => denied().to_owned(),
            Some(OciErrorCode::ManifestUnknown | OciErrorCode::NameUnknown | OciErrorCode::NotFound) => {
                "the registry has no such name, tag or digest".to_owned()
            }
            code => format!("the registry answered with the error {}", cut(&serde_json::json!(code).to_string(), 64)),
        },
        Error::DigestError(_) | Error::IoError(_) => TAMPERED.to_owned(),
        Error::RequestError(error) => {
            let error = error.without_url();
            let cause = std::iter::successors(error.source(), |&cause| cause.source()).last();
            format!("cannot reach the registry: {}", cause.map_or_else(|| error.to_string(), ToString::to_string))
        }
        Error::SpecViolationError(how) => format!("the registry breaks the OCI specification: {how}"),
        Error::RegistryTokenDecodeError(_) => "the registry's login service gave no token".to_owned(),
        _ => "the registry's answer cannot be understood".to_owned(),
    }
}
