//! In each mode, we accept just the certificates that `psql` and `mysql` do.

use std::fs;
use std::process::Command;

use sqlcordon::Overrides;

use super::server::{Server, succeed, tool};
use crate::engines::connect;
use crate::engines::subject::*;
use crate::support::*;

/// Makes the kinds of certificate that servers have, each as `NAME.pem` with its authority in `NAME.root`.
const RECIPES: &str = r#"
set -e; umask 077
openssl genrsa -out tls.key 2048
for name in ca other; do
  openssl req -x509 -newkey rsa:2048 -nodes -keyout $name.key -out $name.pem -subj /CN=$name
done
issue() {
  openssl req -new -key tls.key -subj "/CN=$2" |
    openssl x509 -req -CA "${4:-ca}.pem" -CAkey "${4:-ca}.key" -days "${5:-1}" -out "$1.pem" ${3:+-extfile <(echo "$3")}
  cp ca.pem "$1.root"
}
issue usual x subjectAltName=DNS:localhost
issue version_1 localhost
issue common_name_only localhost basicConstraints=CA:FALSE
issue other_name elsewhere subjectAltName=DNS:elsewhere
issue other_authority localhost subjectAltName=DNS:localhost other
# It expires in the second in which it is made. Newer versions of OpenSSL refuse a negative number of days.
issue expired localhost subjectAltName=DNS:localhost ca 0; sleep 1
issue only_for_clients localhost extendedKeyUsage=clientAuth
issue client certified
cp tls.key usual.key
issue issued_by_a_leaf localhost subjectAltName=DNS:localhost usual
cat usual.pem >> issued_by_a_leaf.pem
openssl req -x509 -key tls.key -out self_signed.pem -subj /CN=localhost
cp self_signed.pem self_signed.root
openssl pkcs8 -topk8 -in tls.key -out locked.key -passout pass:sesame
"#;

const KINDS: &str =
    "version_1 common_name_only other_name other_authority expired only_for_clients issued_by_a_leaf self_signed usual";

/// For each kind and mode: whether `vendor` gets in with that authority, and whether we do. It gives how many did.
async fn compare(server: &mut Server, modes: &[&str], vendor: impl Fn(&Server, &str, &str) -> Command) -> usize {
    succeed(Command::new("bash").args(["-c", RECIPES]).current_dir(&server.folder));
    let mut accepted = 0;
    for kind in KINDS.split(' ') {
        fs::copy(server.path(&format!("{kind}.pem")), server.path("tls.pem")).unwrap();
        server.restart();
        for mode in modes {
            let root = server.path(&format!("{kind}.root"));
            let theirs = Run::of(&mut vendor(server, mode, &root));
            let url = server.secure_url(&format!("sslmode={mode}")).replace(&server.path("ca.pem"), &root);
            let ours = query(&connect(&url, Overrides::new()), "SELECT 1").await.refusal;
            assert_eq!(ours.is_none(), theirs.code == Some(0), "{kind} under {mode}: {ours:?}; {}", theirs.stderr);
            accepted += usize::from(ours.is_none());
        }
    }
    accepted
}

/// `url` is that of an account which needs a certificate.
async fn takes_a_client_certificate(server: &Server, url: &str) {
    let with_key = |key: &str| format!("{url}&sslcert={}&sslkey={}", server.path("client.pem"), server.path(key));
    for url in [with_key("tls.key"), with_key("locked.key") + "&sslpassword=sesame"] {
        assert_eq!(rows(&connect(&url, Overrides::new()), "SELECT 1").await[0][0], 1);
    }
    assert_eq!(refusal(&connect(url, Overrides::new()), "SELECT 1").await.kind, sqlcordon::RefusalKind::Auth);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers"]
async fn as_psql_does() {
    let mut server = Server::start(Kind::Postgres);
    server.admin("CREATE ROLE certified LOGIN");
    let psql = |server: &Server, mode: &str, root: &str| {
        let mut psql = server.psql(&format!("host=localhost dbname=postgres sslmode={mode} sslrootcert={root}"));
        psql.args(["-c", "SELECT 1"]);
        psql
    };
    assert_eq!(compare(&mut server, &["require", "verify-ca", "verify-full"], psql).await, 14);
    let url = server.secure_url("sslmode=verify-full&sslnegotiation=direct").replace("admin@", "certified@");
    takes_a_client_certificate(&server, &url).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers"]
async fn as_mysql_does() {
    let mut server = Server::start(Kind::Mysql);
    server.admin("CREATE USER certified@'%' REQUIRE X509; GRANT SELECT ON db.* TO certified@'%'");
    let mysql = |server: &Server, mode: &str, root: &str| {
        let mut mysql = Command::new(tool("mysql/bin/mysql"));
        mysql.args("--no-defaults -uroot -hlocalhost --protocol=tcp -e".split(' ')).arg("SELECT 1");
        mysql.args([format!("--port={}", server.port), format!("--ssl-mode={mode}"), format!("--ssl-ca={root}")]);
        mysql
    };
    assert_eq!(compare(&mut server, &["REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY"], mysql).await, 18);
    takes_a_client_certificate(&server, &server.secure_url("ssl-mode=VERIFY_IDENTITY").replace("root@", "certified@"))
        .await;
}
