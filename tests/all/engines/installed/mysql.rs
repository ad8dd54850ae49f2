//! MySQL and MariaDB.

use serde_json::json;
use sqlcordon::Overrides;

use super::server::Server;
use crate::engines::conformance::{self, has_none_of_the_reported_faults, tls_follows_the_url};
use crate::engines::connect;
use crate::engines::subject::*;
use crate::support::*;

async fn conforms(kind: Kind) {
    let server = Server::start(kind);
    has_none_of_the_reported_faults("mysql", |_| server.url(), |sql| _ = server.admin(sql));
    tls_follows_the_url(&server.tls_cases("ssl-mode=VERIFY_IDENTITY")).await;
    tls_follows_the_url(&[(server.secure_url("ssl-mode=VERIFY_CA"), true)]).await;

    // The server's own modes would lex the suite's statements in another way than the gates do.
    server.admin("SET GLOBAL sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES'");
    server.admin(
        "\nDELIMITER //\nCREATE FUNCTION litter() RETURNS int DETERMINISTIC BEGIN SET @left = \
        coalesce(@left, 0) + 1; RETURN @left; END//",
    );
    let cordon = connect(&server.url(), Overrides::new());
    for _ in 0..2 {
        assert_eq!(rows(&cordon, r#"SELECT litter(), "a\"b""#).await, json!([[1, "a\"b"]]));
    }
    server.admin("CREATE TABLE flags(one bit(1), many bit(8)); INSERT INTO flags VALUES (1, 49)");
    for sql in [
        "SELECT one, many FROM flags",
        "SELECT max(one), max(many) FROM flags",
        "SELECT coalesce(one), coalesce(many) FROM flags",
        "SELECT * FROM flags UNION SELECT * FROM flags",
    ] {
        assert_eq!(rows(&cordon, sql).await, json!([[1, 49]]), "{sql}");
    }
    conformance::in_full(server).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers"]
async fn mysql_conforms() {
    conforms(Kind::Mysql).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers"]
async fn mariadb_conforms() {
    conforms(Kind::Mariadb).await;
}
