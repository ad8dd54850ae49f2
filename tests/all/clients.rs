//! Other people's MCP clients, against the real binary. `scripts/test` installs them.

use std::process::Command;

use crate::support::server::*;
use crate::support::*;

/// Checks that call the suite's own diagnostic tools, or that want prompts and resources.
const NOT_GENERIC: &[&str] = &[
    "server-rejects-undeclared-capability",
    "missing-capability-http-400",
    "no-independent-requests-on-stream",
    "no-log-without-loglevel",
    "prompts-list-caching-hints",
    "resources-list-caching-hints",
    "resources-templates-list-caching-hints",
];

#[test]
#[ignore = "needs the Python client"]
fn the_official_python_client_works_over_both_transports() {
    let site = Site::new(&two_tenants());
    let server = site.http();
    let mut python = Command::new(installed("TEST_MCP_PYTHON"));
    python.args(["tests/clients/python_client.py", env!("CARGO_BIN_EXE_sqlcordon")]).arg(site.0.path());
    let run = Run::of(python.arg(format!("http://{}/mcp", server.address)));
    assert_eq!(run.stdout, "stdio legacy\nstdio auto\nhttp legacy\nhttp auto\n", "{}", run.stderr);
}

#[test]
#[ignore = "needs the MCP conformance suite"]
fn the_generic_conformance_scenarios_pass() {
    let site = Site::new(&format!("datasources.shop.url = {SHOP:?}"));
    let server = site.http();
    let url = format!("http://{}/mcp", server.address);
    for (version, scenarios) in [
        ("2025-11-25", &["server-initialize", "ping", "tools-list", "dns-rebinding-protection"][..]),
        (CURRENT, &["tools-list", "http-header-validation", "dns-rebinding-protection", "server-stateless", "caching"]),
    ] {
        for scenario in scenarios {
            let mut suite = Command::new(installed("TEST_MCP_CONFORMANCE"));
            suite.args(["server", "--url", &url, "--scenario", scenario, "--spec-version", version]);
            let report = Run::of(suite.current_dir(site.0.path())).stdout;
            let checks = |status| report.lines().filter(move |line| line.contains(status));
            let failed: Vec<_> =
                checks("FAILURE").filter(|line| !NOT_GENERIC.iter().any(|id| line.contains(id))).collect();
            assert!(failed.is_empty() && checks("SUCCESS").count() > 0, "{scenario} at {version}: {failed:#?}");
            println!(
                "{scenario} at {version}: {} of {}",
                checks("SUCCESS").count(),
                checks("SUCCESS").count() + checks("FAILURE").count()
            );
        }
    }
}
