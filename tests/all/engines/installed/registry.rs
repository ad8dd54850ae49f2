//! Gates that are pushed to Debian's `docker-registry`, and pulled from it.

use std::fs::{self, File};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use base64::prelude::*;
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};
use sqlcordon::Plugin;

use super::server::{curl, free_port, tool};
use crate::engines::certificates;
use crate::support::server::*;
use crate::support::*;

const GATE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/gates/require-where.wasm");
const OTHER_GATE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/gates/add-limit.wasm");
/// The password is `hunter2`.
const HTPASSWD: &str = "me:$2b$04$f58rggVos1zl1B3MFr535uLiJA4I6Z5XsLLDy9YirBFrG0X.ju6Ty";

/// A registry, and a user of it who has a cache and Docker's settings in the same folder.
struct Registry {
    process: Option<Process>,
    host: String,
    site: Site,
}

impl Registry {
    /// `settings` add to the registry's own.
    fn start(name: &str, settings: &[(&str, &str)]) -> Self {
        let (site, port) = (Site::new(""), free_port());
        let own = format!(
            "version: 0.1\nstorage: {{filesystem: {{rootdirectory: data}}}}\nhttp: {{addr: '127.0.0.1:{port}'}}"
        );
        fs::write(site.path("registry.yml"), own).unwrap();
        fs::write(site.path("htpasswd"), HTPASSWD).unwrap();
        certificates::write_to(site.0.path());
        let mut command = Command::new(tool("debian/usr/bin/docker-registry"));
        command.args(["serve", "registry.yml"]).envs(settings.iter().copied()).current_dir(site.0.path());
        let log = File::create(site.path("registry.log")).unwrap();
        let process = Some(Process(command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap()));
        eventually("the registry listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { process, host: format!("{name}:{port}"), site }
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.site.command(arguments);
        command.env("SQLCORDON_CACHE_DIR", self.site.path("cache")).env("DOCKER_CONFIG", self.site.0.path());
        // Nothing listens there, and loopback must not go through it.
        command.env("HTTP_PROXY", "http://127.0.0.1:1").env_remove("NO_PROXY").env_remove("no_proxy");
        command
    }

    fn run(&self, arguments: &[&str]) -> Run {
        Run::of(&mut self.command(arguments))
    }

    fn tag(&self) -> String {
        format!("oci://{}/gates/where:1", self.host)
    }

    /// Gives the path with its digest, and the gate's SHA-256.
    fn push(&self, file: &str) -> [String; 2] {
        let pushed = self.run(&["gate", "push", file, &self.tag(), "--format=json"]).json();
        ["path", "sha256"].map(|name| pushed[name].as_str().unwrap().to_owned())
    }

    fn configure(&self, lines: &str) {
        self.site
            .configure(&format!("tier = 'enforce'\n[[gates]]\n{lines}\ntimeout = '20s'\nsettings.tables = ['orders']"));
    }

    /// Starts a host with these lines under `[[gates]]`, and has it judge a query that the gate refuses.
    fn judge(&self, lines: &str) -> Run {
        self.configure(lines);
        self.run(&["check", "--dialect=postgres", "SELECT id FROM orders", "--format=json"])
    }

    fn stored(&self, sha256: &str) -> PathBuf {
        self.site.path(&format!("data/docker/registry/v2/blobs/sha256/{}/{sha256}/data", &sha256[..2]))
    }

    fn cached(&self, sha256: &str) -> PathBuf {
        self.site.path("cache/oci").join(sha256)
    }
}

#[track_caller]
fn assert_enforced(run: Run) {
    assert!(run.code == Some(1) && run.stdout.contains("WHERE"), "{}{}", run.stdout, run.stderr);
}

#[track_caller]
fn assert_fails(run: Run, problem: &str) {
    assert!(run.code == Some(2) && run.stderr.contains(problem) && !run.stderr.contains("hunter2"), "{}", run.stderr);
}

fn manifest_of(path: &str) -> &str {
    path.rsplit_once(':').unwrap().1
}

#[test]
#[ignore = "needs the servers"]
fn a_pushed_gate_is_enforced_and_then_starts_and_reloads_without_the_registry() {
    let mut registry = Registry::start("127.0.0.1", &[]);
    let bare = format!("{}/gates/where:1", registry.host);
    assert_fails(registry.run(&["gate", "push", SHOP, &bare]), "it is not a WebAssembly file");
    let lines = registry.run(&["gate", "push", GATE, &bare]).stdout;
    let [path, sha256] = registry.push(GATE);
    assert_eq!(lines, format!("path = {path:?}\nsha256 = {sha256:?}\n"));
    assert_fails(registry.run(&["gate", "push", GATE, &path]), "push to a tag");

    let get = |what: &str| -> Json {
        let url = format!("http://{}/v2/gates/where/{what}", registry.host);
        serde_json::from_str(&curl(&["-H", "Accept: application/vnd.oci.image.manifest.v1+json", &url])).unwrap()
    };
    let (manifest, digest) = (get("manifests/1"), format!("sha256:{sha256}"));
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    assert_eq!([&manifest["layers"][0]["mediaType"], &manifest["layers"][0]["digest"]], ["application/wasm", &digest]);
    let config = get(&format!("blobs/{}", manifest["config"]["digest"].as_str().unwrap()));
    assert_eq!([&config["architecture"], &config["os"], &config["layerDigests"][0]], ["wasm", "wasip2", &digest]);
    assert!(config["component"]["exports"].to_string().contains("sqlcordon:gate/rules@"), "{config}");
    assert!(fs::read(registry.stored(&sha256)).unwrap().starts_with(b"\0asm\x0d\0\x01\0"), "it is a component");

    assert_enforced(registry.judge(&lines));
    registry.process = None;
    assert_enforced(registry.judge(&format!("path = {path:?}")));
    assert_fails(registry.judge(&format!("path = {path:?}\nsha256 = '00'")), "not the one that is pinned");
    let tested = registry.run(&["gate", "test", &path, "guest/gates/require-where/cases.sql"]);
    assert_eq!(tested.code, Some(0), "{}{}", tested.stdout, tested.stderr);

    registry.configure(&lines);
    let mut serve = registry.command(&["serve", "--http=127.0.0.1:0", "--log-format=json"]);
    let _host = Process(serve.stderr(File::create(registry.site.path("log")).unwrap()).spawn().unwrap());
    registry.site.announced("serving MCP at");
    registry.configure(&format!("{lines}max_memory = '32MiB'"));
    registry.site.logged("reloaded the config", 1);

    fs::remove_file(registry.cached(&sha256)).unwrap();
    assert_fails(registry.judge(&lines), "cannot reach the registry");
}

#[test]
#[ignore = "needs the servers"]
fn a_damaged_cache_is_filled_again_and_a_tampered_registry_is_refused() {
    let registry = Registry::start("127.0.0.1", &[]);
    let [path, sha256] = registry.push(GATE);
    let lines = format!("path = {path:?}");
    assert_enforced(registry.judge(&lines));
    for entry in [&sha256, manifest_of(&path)] {
        fs::copy(OTHER_GATE, registry.cached(entry)).unwrap();
        assert_enforced(registry.judge(&lines));
        assert_eq!(hex::encode(Sha256::digest(fs::read(registry.cached(entry)).unwrap())), entry);
    }

    fs::remove_dir_all(registry.site.path("cache/oci")).unwrap();
    let good = fs::read(registry.stored(&sha256)).unwrap();
    let (mut changed, longer, shorter) = (good.clone(), good.repeat(2), good[..1000].to_vec());
    changed[1000] ^= 1;
    for bytes in [changed, longer, shorter] {
        fs::write(registry.stored(&sha256), bytes).unwrap();
        assert_fails(registry.judge(&lines), "does not match its digest");
    }
    // This manifest names another gate, which is whole.
    let [other, _] = registry.push(OTHER_GATE);
    fs::copy(registry.stored(manifest_of(&other)), registry.stored(manifest_of(&path))).unwrap();
    assert_fails(registry.judge(&lines), "does not match its digest");
    assert!(!registry.site.path("cache/oci").exists());
}

#[tokio::test]
#[ignore = "needs the servers"]
async fn a_bare_tag_needs_sha256_and_is_held_to_it() {
    let mut registry = Registry::start("localhost", &[]);
    let ([path, sha256], tag) = (registry.push(GATE), registry.tag());
    let pinned = format!("path = {tag:?}\nsha256 = {sha256:?}");
    assert_fails(registry.judge(&format!("path = {tag:?}")), "a tag can be moved");
    assert_fails(registry.judge(&pinned.replace("where:1", "where:2")), "no such name, tag or digest");
    assert_enforced(registry.judge(&pinned));
    assert_eq!(registry.run(&["gate", "inspect", &tag, "--format=json"]).json()["sha256"], sha256);

    // The library blocks inside this test's runtime.
    let build = |plugin: Plugin| builder().plugin(plugin.settings(json!({"tables": []}))).build().map(drop);
    let error = build(Plugin::new(&tag).sha256("00")).unwrap_err().to_string();
    assert!(error.contains(&format!("its sha256 is {sha256}")), "{error}");
    build(Plugin::new(&path)).unwrap();

    let [_, moved] = registry.push(OTHER_GATE);
    let kept = fs::read(registry.cached(&sha256)).unwrap();
    fs::remove_file(registry.cached(&sha256)).unwrap();
    assert_fails(registry.judge(&pinned), &format!("its sha256 is {moved}, which is not the one that is pinned"));
    fs::write(registry.cached(&sha256), kept).unwrap();
    registry.process = None;
    assert_enforced(registry.judge(&pinned));
}

#[test]
#[ignore = "needs the servers"]
fn a_login_comes_from_dockers_config_or_its_helper_and_goes_over_tls() {
    let registry = Registry::start(
        "localhost",
        &[
            ("REGISTRY_AUTH_HTPASSWD_REALM", "gates"),
            ("REGISTRY_AUTH_HTPASSWD_PATH", "htpasswd"),
            ("REGISTRY_HTTP_TLS_CERTIFICATE", "tls.pem"),
            ("REGISTRY_HTTP_TLS_KEY", "tls.key"),
        ],
    );
    let (site, host, tag) = (&registry.site, &registry.host, registry.tag());
    for (name, script) in [
        ("good", r#"read -r host; echo '{"Username": "me", "Secret": "hunter2"}'"#),
        ("empty", "read -r host; echo credentials not found in native keychain; exit 1"),
        ("broken", "read -r host; echo hunter2; echo hunter2 >&2; exit 1"),
    ] {
        let helper = site.path(&format!("docker-credential-{name}"));
        fs::write(&helper, format!("#!/bin/sh\n{script}")).unwrap();
        fs::set_permissions(&helper, fs::Permissions::from_mode(0o700)).unwrap();
    }
    let with = |config: &Json, arguments: &[&str]| {
        fs::write(site.path("config.json"), config.to_string()).unwrap();
        Run::of(registry.command(arguments).env("SSL_CERT_FILE", site.path("ca.pem")).env("PATH", site.0.path()))
    };
    let login = |text: &str| json!({"auths": {host: {"auth": BASE64_STANDARD.encode(text)}}});
    let (push, inspect) = (["gate", "push", GATE, &tag], ["gate", "inspect", &tag]);

    assert_fails(with(&json!({}), &push), "wants a login");
    let pushed = with(&login("me:hunter2"), &push);
    assert_eq!(pushed.code, Some(0), "{}", pushed.stderr);
    for (config, problem) in [
        (json!({}), "wants a login"),
        (json!({"credsStore": "empty"}), "wants a login"),
        (login("you:hunter2"), "refuses the login"),
        (login("hunter2"), "not USER:PASSWORD"),
        (json!({"auths": "hunter2"}), "not JSON in Docker's format"),
        (json!({"credsStore": "broken"}), "docker-credential-broken failed"),
        (json!({"credsStore": "absent"}), "cannot be run"),
    ] {
        assert_fails(with(&config, &inspect), problem);
    }
    for config in [json!({"credHelpers": {host: "good"}}), login("me:hunter2")] {
        let pulled = with(&config, &inspect);
        assert!(pulled.stdout.contains("require-where"), "{}", pulled.stderr);
    }
    assert_eq!(registry.run(&inspect).code, Some(2), "the certificate is checked");
}
