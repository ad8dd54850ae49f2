//! The bounds on compiling a gate, and reloading one whose file is replaced.

use std::fs;
use std::time::Duration;

use sqlcordon::Plugin;

use crate::support::server::*;
use crate::support::*;

fn fixture(name: &str) -> Vec<u8> {
    fs::read(format!("{}/fixtures/gates/{name}.wasm", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// A valid module of a million loops, which takes minutes and gigabytes to compile.
fn costly_module() -> Vec<u8> {
    const FUNCTIONS: usize = 20;
    let number = |n: usize| vec![n as u8 | 0x80, (n >> 7) as u8 | 0x80, (n >> 14) as u8 | 0x80, (n >> 21) as u8];
    let sized = |bytes: Vec<u8>| [number(bytes.len()), bytes].concat();
    let section = |id, count, item: Vec<u8>| [vec![id], sized([number(count), item.repeat(count)].concat())].concat();
    let body = sized([vec![0], [0x03, 0x40, 0x0b].repeat(50_000), vec![0x0b]].concat());
    let (types, functions) = (section(1, 1, vec![0x60, 0, 0]), section(3, FUNCTIONS, vec![0]));
    [b"\0asm\x01\0\0\0".to_vec(), types, functions, section(10, FUNCTIONS, body)].concat()
}

fn site(gate: &[u8], rest: &str) -> Site {
    let site = Site::new(&format!("[[gates]]\npath = 'gate.wasm'\ntimeout = '20s'\n{rest}"));
    fs::write(site.path("gate.wasm"), gate).unwrap();
    site
}

#[test]
fn a_gate_that_takes_too_long_to_compile_is_refused_in_the_library_too() {
    let site = site(&costly_module(), "");
    let plugin = Plugin::new(site.path("gate.wasm")).compile_timeout(Duration::from_millis(300));
    let error = builder().plugin(plugin).build().err().unwrap().to_string();
    assert!(error.ends_with("compiling it took longer than its compile_timeout of 0.3s"), "{error}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_gate_that_needs_too_much_memory_to_compile_is_refused() {
    let run = site(&costly_module(), "max_compile_memory = '64MiB'").run(&["serve"]);
    let problem = "compiling it needs more than its max_compile_memory of 64MiB";
    assert!(run.code == Some(2) && run.stderr.contains(problem), "{}", run.stderr);
}

#[test]
#[cfg(target_os = "linux")]
fn the_compiler_ends_with_its_host() {
    let site = site(&costly_module(), "");
    let host = Process(site.command(&["serve"]).stderr(std::process::Stdio::null()).spawn().unwrap());
    let read = |path: std::path::PathBuf| fs::read_to_string(path).unwrap_or_default();
    let threads =
        |process: &str| fs::read_dir(format!("/proc/{}/task", process.trim())).into_iter().flatten().flatten();
    let mut child = String::new();
    // It starts threads once it has the whole module.
    eventually("the compiler is at work", || {
        child = threads(&host.0.id().to_string()).map(|thread| read(thread.path().join("children"))).collect();
        threads(&child).count() > 2
    });
    drop(host);
    eventually("the compiler ends", || threads(&child).all(|thread| read(thread.path().join("stat")).contains(") Z ")));
}

#[test]
fn cached_machine_code_needs_no_compiler() {
    let site = site(&fixture("spin"), "compile_timeout = '1ms'");
    let run = |arguments: &[&str]| Run::of(site.command(arguments).env("SQLCORDON_CACHE_DIR", site.path("cache")));
    let cold = run(&["limits"]);
    assert!(cold.stderr.contains("longer than its compile_timeout"), "{}", cold.stderr);
    assert_eq!(run(&["gate", "inspect", site.path("gate.wasm").to_str().unwrap()]).code, Some(0));
    let warm = run(&["limits"]);
    assert_eq!(warm.code, Some(0), "{}", warm.stderr);
}

#[test]
fn a_replaced_file_reloads_and_a_bad_one_keeps_the_last_good_gate() {
    let site = site(&fixture("add-limit"), &format!("[datasources.shop]\nurl = {SHOP:?}"));
    let server = site.http();
    let reply = || server.call("", execute("SELECT id FROM orders", "shop"));
    let is_judged_by = |gate: &str| envelope(&reply()).to_string().contains(gate);
    assert!(is_judged_by("add-limit"), "{}", reply());

    let spin = fixture("spin");
    fs::write(site.path("gate.wasm"), &spin[..spin.len() / 2]).unwrap();
    site.logged("cannot reload the config", 1);
    assert!(is_judged_by("add-limit"));

    // The config may name a file before that has been copied.
    let config = fs::read_to_string(site.path("sqlcordon.toml")).unwrap();
    site.configure(&config.replace("'gate.wasm'", "'next.wasm'\nmax_fuel = 1_000_000"));
    eventually("the file is missed", || site.log().iter().any(|event| event.to_string().contains("next.wasm")));
    fs::write(site.path("next.wasm"), &spin).unwrap();
    eventually("the new file is loaded", || is_judged_by("the gate spin"));

    fs::write(site.path("new"), fixture("add-limit")).unwrap();
    fs::rename(site.path("new"), site.path("next.wasm")).unwrap();
    eventually("the replaced file is loaded", || is_judged_by("add-limit"));
}

#[test]
fn a_reference_that_cannot_be_used_is_refused_before_any_request() {
    let digest = "0".repeat(64);
    for (path, problem) in [
        ("oci://127.0.0.1:1/gate:1".to_owned(), "a tag can be moved"),
        ("oci://127.0.0.1:1/gate".to_owned(), "a tag can be moved"),
        ("oci://gates/redact:1".to_owned(), "names no registry"),
        ("oci://".to_owned(), "names no registry"),
        ("oci://127.0.0.1:1/Gate:1".to_owned(), "with NAME in lower case"),
        ("oci://127.0.0.1:1/gate@sha256:00".to_owned(), "write it as"),
        (format!("oci://127.0.0.1:1/gate@sha512:{digest}{digest}"), "the digest must be sha256"),
        (format!("oci://me:hunter2/x@127.0.0.1:1/gate@sha256:{digest}"), "use `docker login`"),
        ("oci://me:hunter2@127.0.0.1:1".to_owned(), "use `docker login`"),
    ] {
        let run = Site::new(&format!("[[gates]]\npath = {path:?}")).run(&["serve"]);
        let is_explained = run.stderr.contains(problem) && !run.stderr.contains("hunter2");
        assert!(run.code == Some(2) && is_explained, "{path}: {}", run.stderr);
    }
}
