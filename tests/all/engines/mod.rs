//! One conformance suite, which every engine on a server passes, and what is particular to each.

mod certificates;
mod conformance;
mod dialects;
mod proxy;
mod stand_ins;
mod subject;
mod warehouses;

/// These need what `scripts/servers` installs.
mod installed {
    mod certificates;
    mod clickhouse;
    mod confinement;
    mod connections;
    mod duckdb;
    mod mysql;
    mod postgres;
    mod registry;
    mod relatives;
    mod row_security;
    mod second_opinions;
    mod server;
    mod tenancy;
    mod trino;
}

use sqlcordon::{Cordon, Datasource, Overrides};

use crate::support::server::Site;
use crate::support::*;

fn connect(url: &str, limits: Overrides) -> Cordon {
    builder().datasource(Datasource::new("db", url)).limits(limits).build().unwrap()
}

#[test]
fn a_bad_url_or_a_limit_that_cannot_be_enforced_is_a_start_up_error() {
    for (section, problem) in [
        ("url = 'postgres://u:x/hunter2@127.0.0.1/db'", "percent-encoded"),
        ("url = 'postgres://u:hunter2@127.0.0.1/db?sslmode=maybe'", "sslmode must be one of"),
        ("url = 'u:hunter2@tcp(127.0.0.1)/db?sslmod=require'", "did you mean ssl-mode?"),
        ("url = 'trino://u:hunter2@127.0.0.1/db'", "only over TLS"),
        ("url = 'snowflake://u:hunter2@a/db?endpoint=http://example.com'", "endpoint: this must be an https"),
        (
            "url = 'snowflake://u@a/db?endpoint=http://127.0.0.1:1&private_key=hunter2'",
            "cannot read the file that private_key names",
        ),
        ("url = 'bigquery://p/d?endpoint=http://127.0.0.1:1&access_token=hunter2&max_bytes_billed=0'", "above zero"),
        ("url = 'jdbc:sqlserver://127.0.0.1;password=hunter2'", "names no user"),
        ("url = 'sqlserver://u@127.0.0.1/db;password=hunter2'", "write the URL as"),
        ("url = 'postgres://u:hunter2@127.0.0.1/db?sslmode=verify-ca'", "needs a file in sslrootcert"),
        ("url = 'clickhouse://u:hunter2@127.0.0.1?sslrootcert=sqlcordon.toml'", "does not ask for TLS"),
        ("url = 'duckdb:x?isolation=process'\nlimits.max_fuel = 1", "line 2: DuckDB cannot enforce max_fuel"),
        ("url = 'duckdb:x?isolation=none'", "isolation must be wasm or process"),
        ("url = 'clickhouse://127.0.0.1'\nlimits.max_memory = '1GiB'", "ClickHouse cannot enforce max_memory"),
    ] {
        let run = Site::new(&format!("[datasources.a]\n{section}")).run(&["limits"]);
        assert!(
            run.code == Some(2) && run.stderr.contains(problem) && !run.stderr.contains("hunter2"),
            "{}",
            run.stderr
        );
    }
}
