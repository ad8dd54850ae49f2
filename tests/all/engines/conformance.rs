//! What every engine on a server must do.

use std::process::Stdio;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use serde_json::{Value as Json, json};
use sqlcordon::{Datasource, Limit, Overrides, RefusalKind, Request, SchemaFilter, Scope};

use super::connect;
use super::dialects::Sql;
use super::proxy::Proxy;
use super::stand_ins::ADMIN_PASSWORD;
use super::subject::{Kind, Local, PASSWORD, PASSWORD_IN_URL, Subject};
use crate::gates::{estimates_tell_cheap_from_costly, plugin};
use crate::reported_faults::{cases, on_the_wire};
use crate::support::server::{Process, Site};
use crate::support::*;

const PATIENCE: Duration = Duration::from_secs(120);

/// The part that needs only a URL.
pub async fn anywhere(subject: &impl Subject) {
    let sql = Sql::of(subject.kind());
    answers_exactly_and_classifies_errors(subject, &sql).await;
    describes_scopes_and_masks(&subject.url()).await;
    // The ClickHouse server of the tests is too old for that. The current engine has a test of its own.
    if subject.kind() != Kind::Clickhouse {
        binds_parameters(&subject.url(), sql.bound).await;
    }
    stops_the_work_at_the_deadline_on_cancel_and_at_the_caps(subject, &sql).await;
    the_server_stops_by_itself_when_the_host_is_killed(subject, &sql).await;
}

pub async fn in_full(subject: impl Local) {
    anywhere(&subject).await;
    gives_gates_an_estimate_if_it_can(&subject).await;
    a_write_that_bypasses_the_gates_changes_nothing(&subject).await;
    accounts_are_used_and_examined_and_passwords_never_printed(&subject).await;
    a_silent_network_leads_to_saturation_and_then_recovery(&subject).await;
    connections_survive_a_restart_and_a_dead_server_refuses(subject).await;
}

async fn answers_exactly_and_classifies_errors(subject: &impl Subject, sql: &Sql) {
    let cordon = connect(&subject.url(), Overrides::new().timeout(PATIENCE));
    assert_eq!(rows(&cordon, sql.values.0).await[0], sql.values.1);
    if matches!(subject.kind(), Kind::Mysql | Kind::Mariadb) {
        // With parameters, they come over the binary protocol.
        let request = Request::new(format!("{} FROM parts WHERE id = ?", sql.values.0)).param(1);
        assert_eq!(json(cordon.query(request).await.into_result().unwrap().rows)[0], sql.values.1);
    }
    let empty = query(&cordon, "SELECT id, label FROM parts WHERE id < 0;").await.into_result().unwrap();
    assert_eq!((empty.row_count, &*empty.columns.join(" ").to_lowercase()), (0, "id label"));
    for (sql, kind, reason) in [
        ("SELECT * FROM prts", RefusalKind::TableNotFound, "no such table: prts; did you mean parts?"),
        ("SELECT lable FROM parts", RefusalKind::ColumnNotFound, "no such column: lable; did you mean label?"),
        ("SELECT no_such_function(1)", RefusalKind::Syntax, "function"),
        (sql.fails_on_a_value, RefusalKind::Evaluation, ""),
        ("DELETE FROM parts", RefusalKind::Permission, "delete"),
    ] {
        let refusal = refusal(&cordon, sql).await;
        let words = refusal.reason.to_lowercase();
        assert!(refusal.kind == kind && words.contains(reason) && !words.contains("bolt"), "{sql}: {refusal}");
    }
}

pub async fn describes_scopes_and_masks(url: &str) {
    let scope = Scope::new().table("parts").sensitive("parts.label");
    let cordon = builder().datasource(Datasource::new("db", url).scope(scope)).build().unwrap();
    let schema = cordon.describe(Request::schema(SchemaFilter::new())).await.into_result().unwrap();
    assert_eq!(schema.tables[0].columns[1].comment.as_deref(), Some("What it is"));
    assert_eq!(rows(&cordon, "SELECT * FROM parts WHERE id = 1").await, json!([[1, "***"]]));
    assert_eq!(refusal(&cordon, "SELECT id FROM parts WHERE label = 'bolt'").await.kind, RefusalKind::SensitiveColumns);
}

/// `sql` is as in [`Sql::bound`].
pub async fn binds_parameters(url: &str, sql: &str) {
    for datasource in [Datasource::new("db", url), Datasource::new("db", url).scope(Scope::new().table("parts"))] {
        let cordon = builder().datasource(datasource).limits(Overrides::new().timeout(PATIENCE)).build().unwrap();
        let request = Request::new(sql).param(HOSTILE).param(2).param(1.5).param(true).param(vec![0, 0xFF]);
        let data = cordon.query(request.param(None::<&str>)).await.into_result();
        assert_eq!(data.map(|data| json(data.rows)), Ok(json!([[HOSTILE, 2]])));
        let refusal = cordon.query(Request::new(sql).param(HOSTILE)).await.refusal.unwrap();
        assert!([RefusalKind::InvalidRequest, RefusalKind::Syntax].contains(&refusal.kind), "{refusal}");
    }
}

async fn gives_gates_an_estimate_if_it_can(subject: &impl Subject) {
    let verdict = match subject.kind() {
        Kind::Postgres => return estimates_tell_cheap_from_costly(&subject.url(), "$1", 1000).await,
        Kind::Mysql | Kind::Mariadb => {
            return estimates_tell_cheap_from_costly(&subject.url(), "?", 100_000).await;
        }
        // Its stand-in gives the same number for any query.
        Kind::Bigquery => "cost more",
        // The ClickHouse server of the tests has no EXPLAIN, and Trino's memory catalog no statistics.
        Kind::Clickhouse | Kind::Trino | Kind::Sqlserver | Kind::Snowflake => "no estimate",
    };
    let builder = builder().datasource(Datasource::new("db", subject.url()));
    let cordon = builder.plugin(plugin("max-cost", json!({"max_cost": 1}))).build().unwrap();
    let envelope = query(&cordon, "SELECT max(id) FROM parts WHERE label = 'bolt'").await;
    assert!(envelope.data.is_some() && envelope.warnings[0].detail.contains(verdict), "{envelope:?}");
}

/// Waits off the runtime, which has cancels to send.
pub async fn until_runaways_are(subject: &impl Subject, count: usize) -> Duration {
    let started = Instant::now();
    let what = format!("{:?} lists {count} runaways", subject.kind());
    tokio::task::block_in_place(|| eventually(&what, || subject.runaways() == count));
    started.elapsed()
}

async fn stops_the_work_at_the_deadline_on_cancel_and_at_the_caps(subject: &impl Subject, sql: &Sql) {
    let hasty = connect(&subject.url(), Overrides::new().timeout(Duration::from_secs(3)));
    assert_eq!(refusal(&hasty, sql.runaway).await.reason, "query exceeded 3s");
    println!(
        "{:?}: the process list showed the runaway gone {:.0?} after the refusal",
        subject.kind(),
        until_runaways_are(subject, 0).await
    );

    // Here the native timeout is an hour away, so only the cancel can end the work.
    let patient = connect(&subject.url(), Overrides::new().timeout(Duration::from_secs(3600)).max_rows(10));
    let (cordon, runaway) = (patient.clone(), sql.runaway);
    let call = tokio::spawn(async move { query(&cordon, runaway).await });
    until_runaways_are(subject, 1).await;
    call.abort();
    until_runaways_are(subject, 0).await;

    let capped = query(&patient, sql.endless_rows).await.into_result().unwrap();
    assert_eq!((capped.row_count, capped.truncated), (10, true));
    until_runaways_are(subject, 0).await;
    assert_eq!(refusal(&patient, sql.huge_row).await.limit, Some(Limit::ResultBytes));
}

async fn the_server_stops_by_itself_when_the_host_is_killed(subject: &impl Subject, sql: &Sql) {
    let mut host = command(&["query", &subject.url(), sql.runaway, "--timeout=4"]);
    let host = Process(host.stderr(Stdio::null()).spawn().unwrap());
    until_runaways_are(subject, 1).await;
    drop(host);
    println!(
        "{:?}: without its host, the runaway ended after {:.1?}",
        subject.kind(),
        until_runaways_are(subject, 0).await
    );
}

/// The gates pass a read, and the server receives a write.
async fn a_write_that_bypasses_the_gates_changes_nothing(subject: &impl Local) {
    let [read, write] = ["SELECT 1234567890 + 1234567890 AS x", "INSERT INTO parts VALUES (5, 'pin')"];
    let proxy = Proxy::to(subject.port(), Some([read, write])).await;
    // Snowflake has no read-only mode, only roles.
    let url = if subject.kind() == Kind::Snowflake { subject.viewer_url(PASSWORD_IN_URL) } else { subject.url() };
    let refusal = query(&connect(&subject.through(proxy.port, &url), Overrides::new()), read).await.refusal;
    // SQL Server has none either, and rolls the write back.
    let expected = (subject.kind() != Kind::Sqlserver).then_some(RefusalKind::Permission);
    assert_eq!(refusal.as_ref().map(|refusal| refusal.kind), expected, "{refusal:?}");
    assert_eq!((proxy.has_swapped.load(Ordering::Relaxed), subject.parts()), (true, 4));
}

async fn accounts_are_used_and_examined_and_passwords_never_printed(subject: &impl Local) {
    let (viewer, wrong) = (subject.viewer_url(PASSWORD_IN_URL), subject.viewer_url("hunter2"));
    let capped = query(&connect(&viewer, Overrides::new().max_rows(2)), "SELECT id FROM parts ORDER BY id").await;
    assert_eq!(json(capped.into_result().unwrap().rows), json!([[1], [2]]));
    assert_eq!(refusal(&connect(&wrong, Overrides::new()), "SELECT 1").await.kind, RefusalKind::Auth);

    let site = Site::new(&format!("[datasources]\na.url = {:?}\nb.url = {viewer:?}\nc.url = {wrong:?}", subject.url()));
    let doctor = Run::of(site.command(&["doctor", "--format=json"]).env("SQLCORDON_LOG", "trace"));
    let findings = doctor.json();
    let can_write =
        |finding: &Json| finding["status"] == "warning" && finding["detail"].to_string().contains("can write");
    assert!(can_write(&findings[2]) && !can_write(&findings[3]) && findings[3]["status"] != "problem", "{findings}");
    assert_eq!(findings[4]["status"], "problem");
    let printed = format!("{}{}{}", doctor.stdout, doctor.stderr, json(site.audit(&[])));
    assert!(["hunter2", ADMIN_PASSWORD, PASSWORD, PASSWORD_IN_URL].iter().all(|secret| !printed.contains(secret)));
}

async fn a_silent_network_leads_to_saturation_and_then_recovery(subject: &impl Local) {
    let proxy = Proxy::to(subject.port(), None).await;
    let limits = Overrides::new().timeout(Duration::from_secs(if subject.kind() == Kind::Trino { 20 } else { 6 }));
    let silent = Datasource::new("db", subject.through(proxy.port, &subject.url())).limits(limits);
    let cordon = builder().datasource(silent).datasource(Datasource::sqlite("shop", SHOP)).build().unwrap();
    let ask = |datasource: &str, sql: &str| {
        let (cordon, request) = (cordon.clone(), Request::new(sql).datasource(datasource));
        tokio::spawn(async move { cordon.query(request).await.refusal })
    };
    let runaways: Vec<_> = (0..8).map(|_| ask("db", Sql::of(subject.kind()).runaway)).collect();
    until_runaways_are(subject, 8).await;
    proxy.is_open.send_replace(false);
    for runaway in runaways {
        assert_eq!(runaway.await.unwrap().unwrap().limit, Some(Limit::Timeout));
    }
    tokio::time::sleep(Duration::from_secs(11)).await;
    assert_eq!(ask("db", "SELECT 1").await.unwrap().unwrap().kind, RefusalKind::Saturated);
    assert_eq!(ask("shop", "SELECT 1").await.unwrap(), None);

    proxy.is_open.send_replace(true);
    for _ in 0..300 {
        if ask("db", "SELECT 1").await.unwrap().is_none() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    panic!("the datasource did not recover");
}

async fn connections_survive_a_restart_and_a_dead_server_refuses(mut subject: impl Local) {
    let cordon = connect(&subject.url(), Overrides::new().timeout(PATIENCE));
    assert_eq!(rows(&cordon, "SELECT count(*) FROM parts").await, json!([[4]]));
    subject.restart();
    assert_eq!(rows(&cordon, "SELECT count(*) FROM parts").await, json!([[4]]));
    drop(subject);
    assert_eq!(refusal(&cordon, "SELECT 1").await.kind, RefusalKind::Network);
}

/// Each URL comes with whether its certificate is to be trusted.
pub async fn tls_follows_the_url(urls: &[(String, bool)]) {
    for (url, is_trusted) in urls {
        let refusal = query(&connect(url, Overrides::new()), "SELECT 1").await.refusal.map(|refusal| refusal.reason);
        let start = refusal.as_ref().and_then(|reason| reason.split(':').next());
        assert_eq!(start, (!is_trusted).then_some("the server's TLS certificate is not trusted"), "{url}");
    }
}

/// The suite itself covers the cases on connections. `set_up` is given what a case needs beside `parts`.
pub fn has_none_of_the_reported_faults(engine: &str, url_for: impl Fn(&Json) -> String, set_up: impl Fn(&str)) {
    for case in cases(engine).iter().filter(|case| !case["kind"].as_str().unwrap().starts_with("connection")) {
        let (input, expected) = (&case["input"], &case["expected"]);
        case["setup"].as_str().filter(|setup| !setup.contains("parts")).into_iter().for_each(&set_up);
        let max_rows = format!("--max-rows={}", input["max_rows"].as_u64().unwrap_or(1000));
        let mut command =
            command(&["query", &url_for(&input["user"]), input["sql"].as_str().unwrap(), "--format=json", &max_rows]);
        let envelope = Run::of(command.env("TZ", "JST-9")).json();
        assert_eq!(envelope["status"] == "refused", expected["refused"] == true, "{envelope}");
        for (field, expected) in
            expected.as_object().unwrap().iter().filter(|(field, _)| ["rows", "truncated"].contains(&field.as_str()))
        {
            assert_eq!(
                envelope["data"][field].to_string(),
                on_the_wire(expected).to_string().replace("01 00:30", "01T00:30")
            );
        }
    }
}
