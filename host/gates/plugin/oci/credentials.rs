//! A registry's login, from Docker's `config.json` and its credential helpers.

use std::fs::File;
use std::io::{BufReader, ErrorKind};
use std::path::PathBuf;

use docker_credential::{CredentialRetrievalError as Error, DockerCredential};
use oci_client::secrets::RegistryAuth;

/// Docker keeps the login for its own hub under this name.
const DOCKER_HUB: &str = "https://index.docker.io/v1/";
/// What a helper prints for a registry that it does not know.
const UNKNOWN_TO_HELPER: &str = "credentials not found";
/// Azure's registries, which issue identity tokens, take one as the password of this user.
const USER_OF_TOKEN: &str = "00000000-0000-0000-0000-000000000000";

/// It blocks while a helper runs.
pub(super) fn find(registry: &str) -> Result<RegistryAuth, String> {
    let Some(path) = config_path() else { return Ok(RegistryAuth::Anonymous) };
    let file = match File::open(&path) {
        Ok(file) => BufReader::new(file),
        Err(error) => {
            if error.kind() != ErrorKind::NotFound {
                tracing::warn!(%error, "cannot read {path:?}; going on without a login");
            }
            return Ok(RegistryAuth::Anonymous);
        }
    };
    let server = if registry == "docker.io" { DOCKER_HUB } else { registry };
    let problem = match docker_credential::get_credential_from_reader(file, server) {
        Ok(DockerCredential::UsernamePassword(user, password)) => return Ok(RegistryAuth::Basic(user, password)),
        Ok(DockerCredential::IdentityToken(token)) => return Ok(RegistryAuth::Basic(USER_OF_TOKEN.to_owned(), token)),
        Err(Error::NoCredentialConfigured) => return Ok(RegistryAuth::Anonymous),
        Err(Error::HelperFailure { stdout, .. }) if stdout.contains(UNKNOWN_TO_HELPER) => {
            return Ok(RegistryAuth::Anonymous);
        }
        // What it printed may hold a secret.
        Err(Error::HelperFailure { helper, .. }) => format!("{helper} failed"),
        Err(Error::HelperCommunicationError) => "its credential helper cannot be run; is it on the PATH?".to_owned(),
        Err(Error::MalformedHelperResponse) => "its credential helper gave no user and secret".to_owned(),
        Err(Error::CredentialDecodingError) => "`auth` is not USER:PASSWORD in base64".to_owned(),
        Err(Error::CredentialMismatchError) => "`auth` differs from `username` and `password`".to_owned(),
        Err(Error::ConfigNotFound | Error::ConfigReadError) => "it is not JSON in Docker's format".to_owned(),
    };
    Err(format!("cannot get the login for {registry} from {}: {problem}", path.display()))
}

fn config_path() -> Option<PathBuf> {
    let named = std::env::var_os("DOCKER_CONFIG").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    Some(named.or_else(|| Some(std::env::home_dir()?.join(".docker")))?.join("config.json"))
}
