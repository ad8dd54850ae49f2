//! Connection strings as people have them, what `doctor` says of broken ones, and what an account is shown.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value as Json, json};
use sqlcordon::{Datasource, Overrides, Request, SchemaFilter, Scope};

use super::server::{Server, free_port};
use crate::engines::connect;
use crate::engines::subject::*;
use crate::support::server::Site;
use crate::support::*;

/// With a home of its own, so that nothing of the person who runs the tests is read.
fn ask(server: &Server, string: &str, variables: &[(&str, &str)], sql: &str) -> Json {
    let mut command = command(&["query", string, sql, "--format=json"]);
    let run = Run::of(command.env("HOME", server.folder.path()).envs(variables.iter().copied()));
    assert_eq!(run.code, Some(0), "{string}: {}{}", run.stdout, run.stderr);
    run.json()["data"]["rows"][0][0].clone()
}

fn doctor_says(cases: &[(String, &str)]) {
    for (string, expected) in cases {
        let run = run(&["doctor", string, "--format=json"]);
        let said = run.json().as_array().unwrap().last().unwrap()["detail"].as_str().unwrap().to_owned();
        assert!(
            said.contains(expected) && !format!("{}{}", run.stdout, run.stderr).contains("hunter2"),
            "{string}: {said}"
        );
    }
}

async fn schema(datasource: Datasource) -> String {
    let cordon = builder().datasource(datasource).build().unwrap();
    json(cordon.describe(Request::schema(SchemaFilter::new())).await.into_result().unwrap().tables).to_string()
}

#[test]
#[ignore = "needs the servers"]
fn postgres_takes_what_libpq_does() {
    let server = Server::start(Kind::Postgres);
    server.admin(
        r#"CREATE SCHEMA "Crm"; CREATE TABLE "Crm".parts AS SELECT 1; CREATE ROLE nobody LOGIN PASSWORD 'hunter2'"#,
    );
    let (url, port, dead, folder) =
        (server.url(), server.port, free_port(), server.folder.path().display().to_string());
    let viewer = format!("postgres://viewer@127.0.0.1:{port}/postgres");
    fs::write(
        server.path(".pg_service.conf"),
        format!("[shop]\nhost=127.0.0.1\nport={port}\nuser=admin\ndbname=postgres\n"),
    )
    .unwrap();
    let count =
        |string: &str, variables: &[(&str, &str)]| ask(&server, string, variables, "SELECT count(*) FROM parts");
    for string in [
        format!("host=127.0.0.1 port = {port} user=viewer password='{PASSWORD}' dbname=postgres connect_timeout=10"),
        format!("postgres://admin@{}:{port}/postgres?sslmode=require", folder.replace('/', "%2F")),
        format!("postgres://admin@127.0.0.1:{dead},127.0.0.1:{port}/postgres?target_session_attrs=read-write"),
        format!("{url}?target_session_attrs=prefer-standby&sslmode=allow"),
        format!("{}&hostaddr=127.0.0.1", server.secure_url("sslmode=verify-full")),
        format!("jdbc:postgresql://127.0.0.1:{port}/postgres?user=viewer&password={PASSWORD_IN_URL}"),
        "service=shop".to_owned(),
    ] {
        assert_eq!(count(&string, &[]), 4);
    }
    for suffix in ["options=-c%20search_path%3D%22Crm%22", "schema=Crm&pgbouncer=true"] {
        assert_eq!(count(&format!("{url}?{suffix}"), &[]), 1);
    }
    let variables =
        [("PGHOST", "127.0.0.1"), ("PGPORT", &*port.to_string()), ("PGUSER", "viewer"), ("PGPASSWORD", PASSWORD)];
    assert_eq!(count("postgres:///postgres", &variables), 4);
    fs::write(server.path(".pgpass"), format!("127.0.0.1:*:postgres:viewer:{}\n", PASSWORD.replace(':', "\\:")))
        .unwrap();
    fs::set_permissions(server.path(".pgpass"), fs::Permissions::from_mode(0o600)).unwrap();
    assert_eq!(count(&viewer, &[]), 4);

    let is_encrypted = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
    assert_eq!(ask(&server, &format!("{url}?ssl=true"), &[("PGSSLMODE", "disable")], is_encrypted), true);

    // Where a tenant's attribute picks the server, the operator's passwords stay at home.
    let site = Site::new(&format!(
        "datasources.a.url_template = {:?}\norgs.acme = {{ datasources = ['a'], attributes.host = '127.0.0.1' }}",
        viewer.replace("127.0.0.1", "{host}")
    ));
    let mut as_tenant = site.command(&["query", "a", "SELECT 1", "--org=acme", "--format=json"]);
    let refused = Run::of(as_tenant.env("HOME", &folder).env("PGPASSWORD", PASSWORD)).json();
    assert_eq!(refused["refusal"]["reason"], "the server wants a password, and the datasource has none");

    server.admin("CREATE DATABASE closed");
    server.admin("REVOKE CONNECT ON DATABASE closed FROM public");
    let nobody = url.replace("admin", "nobody:hunter2");
    doctor_says(&[
        (nobody.replace(&port.to_string(), &dead.to_string()), "\"connection\" failed: nothing listens"),
        (format!("{nobody}?target_session_attrs=standby"), "\"connection\" failed: no server has the role"),
        (
            format!("{nobody}?sslmode=verify-full"),
            "\"TLS\" failed: the server's TLS certificate is not trusted: no trusted authority",
        ),
        (server.secure_url("sslmode=verify-full").replace("localhost", "127.0.0.1"), "it is for another name"),
        (server.viewer_url("hunter2"), "\"login\" failed"),
        (format!("{nobody}_not"), "\"database\" failed"),
        (
            nobody.replace(&format!("{port}/postgres"), &format!("{port}/closed")),
            "\"rights\" failed: the datasource's account may not use",
        ),
        (nobody, "\"rights\" failed: the account can read no table"),
        (server.viewer_url(PASSWORD_IN_URL), "it answers"),
    ]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers"]
async fn postgres_describes_only_what_can_be_read_and_gives_bytes_exactly() {
    let server = Server::start(Kind::Postgres);
    server.admin(
        "CREATE SCHEMA closed; CREATE TABLE closed.hidden_table(id int PRIMARY KEY);
         CREATE TABLE staff(id int REFERENCES closed.hidden_table, hidden_pay int DEFAULT 5 CHECK (hidden_pay > 0));
         GRANT SELECT ON closed.hidden_table TO viewer; GRANT SELECT (id) ON staff TO viewer",
    );
    let viewer = Datasource::new("db", server.viewer_url(PASSWORD_IN_URL));
    for datasource in [viewer.clone(), viewer.scope(Scope::new().sensitive("staff.hidden_pay"))] {
        let schema = schema(datasource).await;
        assert!(schema.contains("staff") && !schema.contains("hidden"), "{schema}");
    }

    server.admin("CREATE DATABASE old ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0");
    server.admin_in(
        "old",
        r"CREATE TABLE t(w text); INSERT INTO t VALUES (E'caf\xe9'); COMMENT ON TABLE t IS E'caf\xe9'",
    );
    let url = format!("{}?dbname=old", server.url());
    let values =
        rows(&connect(&url, Overrides::new()), r"SELECT w, E'é\t\n\\N', NULL, 1.5::float8, ARRAY[1] FROM t;").await;
    assert_eq!(values, json!([[{"base64": "Y2Fm6Q=="}, "é\t\n\\N", null, 1.5, [1]]]));
    assert!(schema(Datasource::new("db", url)).await.contains("caf\u{fffd}"));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers"]
async fn mysql_takes_what_its_drivers_do() {
    let server = Server::start(Kind::Mysql);
    let (url, port) = (server.url(), server.port);
    let cipher =
        "SELECT variable_value <> '' FROM performance_schema.session_status WHERE variable_name = 'Ssl_cipher'";
    // The first login of an account sends its password, and later ones only a digest.
    for (string, is_encrypted) in [
        (format!("viewer:{PASSWORD}@tcp(127.0.0.1:{port})/db?tls=skip-verify&parseTime=true"), 1),
        (server.viewer_url(PASSWORD_IN_URL), 1),
        (format!("jdbc:mysql://127.0.0.1:{},127.0.0.1:{port}/db?user=root&useSSL=false", free_port()), 0),
        (format!("{url}?socket={}", server.path("socket")), 0),
        (format!("{}?sslaccept=strict&sslcert={}", url.replace("127.0.0.1", "localhost"), server.path("ca.pem")), 1),
    ] {
        assert_eq!(ask(&server, &string, &[], cipher), is_encrypted, "{string}");
    }
    assert_eq!(ask(&server, &url.replace("root", "viewer"), &[("MYSQL_PWD", PASSWORD)], "SELECT 1"), 1);
    doctor_says(&[
        (format!("root@tcp(127.0.0.1:{port})/db?tls=true"), "\"TLS\" failed"),
        (server.viewer_url("hunter2"), "\"login\" failed"),
        (format!("{url}_not"), "\"database\" failed"),
    ]);

    server.admin("CREATE DATABASE other");
    server.admin_in("other", "CREATE TABLE hidden(id int); GRANT INSERT ON hidden TO viewer@'%'");
    let schema = schema(Datasource::new("db", server.viewer_url(PASSWORD_IN_URL))).await;
    assert!(schema.contains("parts") && !schema.contains("hidden"), "{schema}");
}
