//! The parts of the conformance suite that two emulators can take. Others wrote them, so they do not share the mistakes
//! of our stand-ins. They are not the real services either.

use std::net::TcpStream;
use std::process::{Command, Stdio};

use serde_json::json;
use sqlcordon::{Overrides, RefusalKind};

use super::server::{curl, free_port, tool};
use crate::engines::conformance::{binds_parameters, describes_scopes_and_masks};
use crate::engines::connect;
use crate::engines::dialects::Sql;
use crate::engines::proxy::Proxy;
use crate::engines::subject::*;
use crate::support::server::{Process, Site};
use crate::support::*;

/// The last of `arguments` is the flag for its port.
fn start(arguments: &[&str]) -> (Process, u16) {
    let (mut python, port) = (Command::new(tool("emulators/bin/python")), free_port());
    let process = Process(
        python.args(arguments).arg(port.to_string()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(),
    );
    eventually("the emulator listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    (process, port)
}

async fn answers_and_caps(url: &str) {
    let cordon = connect(url, Overrides::new().max_rows(2));
    for _ in 0..2 {
        let data = query(&cordon, "SELECT id, label FROM parts ORDER BY id").await.into_result().unwrap();
        assert_eq!((json(data.rows), data.truncated), (json!([[1, "bolt"], [2, "nut"]]), true));
        assert_eq!(rows(&cordon, "SELECT id FROM parts WHERE id < 0;").await, json!([]));
        assert_eq!(refusal(&cordon, "SELECT * FROM prts").await.kind, RefusalKind::TableNotFound);
    }
}

/// It lacks functions that our catalog queries call, and has few types.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers"]
async fn pysqlbridge_agrees_on_tds() {
    let site = Site::new("");
    let config = json!({"logins": [{"user": "viewer", "password": PASSWORD}], "tables": [{"name": "parts", "csv": "parts.csv"}]});
    std::fs::write(site.path("parts.csv"), "id,label\n1,bolt\n2,nut\n3,washer\n4,rivet\n").unwrap();
    std::fs::write(site.path("bridge.json"), config.to_string()).unwrap();
    let (_bridge, port) =
        start(&["-m", "pysqlbridge.server", "--config", site.path("bridge.json").to_str().unwrap(), "--port"]);

    // The first encrypts only the login.
    for tls in ["Encrypt=False", "TrustServerCertificate=True"] {
        answers_and_caps(&format!("Server=tcp:127.0.0.1,{port};User ID=viewer;Password={PASSWORD};{tls}")).await;
    }
    let url = format!("sqlserver://viewer:{PASSWORD_IN_URL}@127.0.0.1:{port}?encrypt=false");
    let cordon = connect(&url, Overrides::new());
    let sql = "SELECT @P1, CAST(9223372036854775807 AS bigint), CAST('2024-02-29T10:00:00.007' AS datetime), NULL FROM parts WHERE id = @P2";
    let data = cordon.query(sqlcordon::Request::new(sql).param(HOSTILE).param(2)).await.into_result().unwrap();
    assert_eq!(json(data.rows), json!([[HOSTILE, "9223372036854775807", "2024-02-29T10:00:00.007", null]]));
    assert_eq!(refusal(&cordon, "SELECT lable FROM parts").await.kind, RefusalKind::ColumnNotFound);
    assert_eq!(refusal(&cordon, Sql::of(Kind::Sqlserver).fails_on_a_value).await.kind, RefusalKind::Evaluation);
    for (url, kind) in
        [(url.replace(PASSWORD_IN_URL, "x"), RefusalKind::Auth), (url.replace("false", "true"), RefusalKind::Network)]
    {
        assert_eq!(refusal(&connect(&url, Overrides::new()), "SELECT 1").await.kind, kind);
    }
}

/// It lacks one view of the catalog, so a table takes that one's place.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers"]
async fn bqemulator_agrees_on_jobs_values_and_the_catalog() {
    let launcher = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stand_ins/bqemulator_offline.py");
    let (_emulator, port) = start(&[launcher, "start", "--project=p", "--grpc-port=0", "--rest-port"]);
    let post = |path: &str, body: serde_json::Value| {
        let url = format!("http://127.0.0.1:{port}/bigquery/v2/projects/p/{path}");
        curl(&[&url, "-H", "Content-Type: application/json", "-d", &body.to_string()])
    };
    let swap @ [_, stand_in] = ["INFORMATION_SCHEMA.COLUMN_FIELD_PATHS", "stand_in_for_the_view_of_field_paths_"];
    post("datasets", json!({"datasetReference": {"projectId": "p", "datasetId": "db"}}));
    for sql in [
        "CREATE TABLE db.parts(id INT64, label STRING)".to_owned(),
        PARTS.replace("parts", "db.parts"),
        format!(
            "CREATE TABLE db.{stand_in} AS SELECT 'parts' AS table_name, 'label' AS field_path, 'What it is' AS description"
        ),
    ] {
        post("queries", json!({"query": sql, "useLegacySql": false}));
    }
    let proxy = Proxy::to(port, Some(swap)).await;
    let url = format!("bigquery://p/db?endpoint=http://127.0.0.1:{}&access_token=t", proxy.port);

    answers_and_caps(&url).await;
    answers_and_caps(&format!("{url}&billing_project=payer")).await;
    describes_scopes_and_masks(&url).await;
    let Sql { values: (sql, mut expected), bound, .. } = Sql::of(Kind::Bigquery);
    // It gives every NUMERIC three places.
    expected[1] = "1.500".into();
    assert_eq!(rows(&connect(&url, Overrides::new()), sql).await[0], expected);
    // It does not decode a parameter of BYTES.
    binds_parameters(&url, &bound.replace("LENGTH(?) = 2", "? IS NOT NULL")).await;
}
