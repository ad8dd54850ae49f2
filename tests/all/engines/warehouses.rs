//! SQL Server, Snowflake and BigQuery, against stand-ins unless a test says otherwise.

use std::time::Duration;

use serde_json::json;
use sqlcordon::{Cordon, Limit, Overrides, RefusalKind};

use super::conformance::{self, has_none_of_the_reported_faults, tls_follows_the_url, until_runaways_are};
use super::connect;
use super::dialects::Sql;
use super::stand_ins::{StandIn, Step, Trouble, rsa_key};
use super::subject::*;
use crate::support::*;

const ON_HTTP: [Kind; 2] = [Kind::Snowflake, Kind::Bigquery];
const PARTS_SLOWLY: &str = "SELECT id AS slow FROM parts";

macro_rules! suites {
    ($($kind:ident: $stand_in:ident, $real:ident;)*) => {$(
        #[tokio::test(flavor = "multi_thread")]
        async fn $stand_in() {
            conformance::in_full(StandIn::start(Kind::$kind)).await;
        }

        #[tokio::test(flavor = "multi_thread")]
        #[ignore = "needs an account with the service"]
        async fn $real() {
            conformance::anywhere(&Service(Kind::$kind)).await;
        }
    )*};
}

suites! {
    Sqlserver: a_stand_in_for_sqlserver_conforms, the_real_sqlserver_conforms;
    Snowflake: a_stand_in_for_snowflake_conforms, the_real_snowflake_conforms;
    Bigquery: a_stand_in_for_bigquery_conforms, the_real_bigquery_conforms;
}

fn troubled(kind: Kind, troubles: &[(Step, Trouble)]) -> (StandIn, Cordon) {
    let stand_in = StandIn::start(kind);
    *stand_in.warehouse.troubles.lock() = troubles.to_vec();
    let cordon = connect(&stand_in.url(), Overrides::new());
    (stand_in, cordon)
}

fn count(stand_in: &StandIn, step: Step) -> usize {
    stand_in.warehouse.requests.lock().iter().filter(|(made, _)| *made == step).count()
}

#[tokio::test(flavor = "multi_thread")]
async fn sqlserver_takes_tls_is_sent_an_attention_and_has_none_of_the_reported_faults() {
    let stand_in = StandIn::start(Kind::Sqlserver);
    has_none_of_the_reported_faults("sqlserver", |_| stand_in.url(), |sql| panic!("{sql}"));
    let authority = format!("sslrootcert={}", stand_in.folder.path().join("ca.pem").display());
    let url =
        |host: &str, parameters: &str| stand_in.url().replace("127.0.0.1", host).replace("encrypt=disable", parameters);
    tls_follows_the_url(&[
        (url("localhost", &authority), true),
        (url("localhost", &format!("encrypt=strict&{authority}")), true),
        (url("127.0.0.1", "trustServerCertificate=true"), true),
        (url("127.0.0.1", &authority), false),
        (url("localhost", ""), false),
    ])
    .await;

    // A result that was cut above is cancelled too, if it was still being sent.
    let earlier_cancels = count(&stand_in, Step::Cancel);
    let cordon = connect(&url("localhost", &authority), Overrides::new().timeout(Duration::from_secs(2)));
    assert_eq!(refusal(&cordon, Sql::of(Kind::Sqlserver).runaway).await.limit, Some(Limit::Timeout));
    until_runaways_are(&stand_in, 0).await;
    assert_eq!(count(&stand_in, Step::Cancel), earlier_cancels + 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn sqlserver_follows_a_redirect_only_from_a_server_that_is_verified() {
    let (gateway, node) = (StandIn::start(Kind::Sqlserver), StandIn::start(Kind::Sqlserver));
    let [own, other] =
        [&gateway, &node].map(|stand_in| std::fs::read_to_string(stand_in.folder.path().join("ca.pem")).unwrap());
    let both = gateway.folder.path().join("authorities.pem");
    std::fs::write(&both, own + &other).unwrap();
    let url = gateway.url().replace("127.0.0.1", "localhost").replace("/db", &format!("/to_{}", node.port()));
    let with = |tls: &str| connect(&url.replace("encrypt=disable", tls), Overrides::new());
    assert_eq!(rows(&with(&format!("sslrootcert={}", both.display())), "SELECT 1").await, json!([[1]]));
    assert_eq!(refusal(&with("trustServerCertificate=true"), "SELECT 1").await.kind, RefusalKind::Dsn);
    assert_eq!([gateway.warehouse.jobs.lock().len(), node.warehouse.jobs.lock().len()], [0, 1]);
}

#[tokio::test]
async fn a_slow_paged_statement_runs_once_through_lost_replies_and_busy_servers() {
    for kind in ON_HTTP {
        let mut troubles = vec![
            (Step::Submit, Trouble::Status(503)),
            (Step::Submit, Trouble::LostReply),
            (Step::Submit, Trouble::Status(500)),
        ];
        troubles.extend(
            [Trouble::Status(429), Trouble::Status(502), Trouble::LostReply].map(|trouble| (Step::Poll, trouble)),
        );
        troubles.extend([Trouble::Status(504), Trouble::LostReply].map(|trouble| (Step::Page, trouble)));
        if kind == Kind::Bigquery {
            troubles.extend([(Step::DryRun, Trouble::Status(403)), (Step::Poll, Trouble::Status(404))]);
        }
        let (stand_in, cordon) = troubled(kind, &troubles);
        assert_eq!(rows(&cordon, PARTS_SLOWLY).await, json!([[1], [2], [3], [4]]));
        assert_eq!((stand_in.warehouse.jobs.lock().len(), stand_in.warehouse.troubles.lock().len()), (1, 0));
    }
}

#[tokio::test]
async fn retry_after_is_honoured_unless_it_passes_the_deadline() {
    for kind in ON_HTTP {
        let (stand_in, cordon) = troubled(kind, &[(Step::Submit, Trouble::Throttle(1))]);
        rows(&cordon, "SELECT 1").await;
        let submits: Vec<_> = stand_in
            .warehouse
            .requests
            .lock()
            .iter()
            .filter(|(step, _)| *step == Step::Submit)
            .map(|(_, at)| *at)
            .collect();
        assert!(submits[1] - submits[0] >= Duration::from_secs(1));

        let (stand_in, cordon) = troubled(kind, &[(Step::Submit, Trouble::Throttle(3600))]);
        assert_eq!(refusal(&cordon, "SELECT 1").await.reason, "the server takes no more work for now (code 429)");
        assert_eq!(count(&stand_in, Step::Submit), 1);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_statement_is_cancelled_though_its_submit_was_never_answered_or_the_cancel_fails_or_comes_too_late() {
    for kind in ON_HTTP {
        let runaway = Sql::of(kind).runaway;
        for (sql, trouble) in [
            (runaway, Some((Step::Submit, Trouble::NoReply))),
            (runaway, Some((Step::Cancel, Trouble::Status(503)))),
            ("SELECT 'RUNAWAY' AS racing, max(1)", None),
        ] {
            let stand_in = StandIn::start(kind);
            stand_in.warehouse.troubles.lock().extend(trouble);
            let cordon =
                connect(&stand_in.url(), Overrides::new().timeout(Duration::from_secs(3600)).max_concurrent(1));
            let caller = cordon.clone();
            let call = tokio::spawn(async move { query(&caller, sql).await });
            until_runaways_are(&stand_in, 1).await;
            call.abort();
            // The one slot is free again only when the stop has been confirmed.
            assert_eq!(rows(&cordon, "SELECT 1").await, json!([[1]]));
            assert_eq!((stand_in.runaways(), stand_in.warehouse.jobs.lock().len()), (0, 2));
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_statement_is_cancelled_if_its_lost_submit_was_turned_away_when_repeated() {
    for kind in ON_HTTP {
        let (stand_in, cordon) =
            troubled(kind, &[(Step::Submit, Trouble::LostReply), (Step::Submit, Trouble::Throttle(3600))]);
        assert_eq!(refusal(&cordon, Sql::of(kind).runaway).await.kind, RefusalKind::Network);
        until_runaways_are(&stand_in, 0).await;
        assert!(stand_in.warehouse.jobs.lock().iter().map(|job| job.is_cancelled).eq([true]));
    }
}

#[tokio::test]
async fn credentials_do_not_follow_a_redirect() {
    for kind in ON_HTTP {
        let elsewhere = StandIn::start(kind);
        let step = if kind == Kind::Bigquery { Step::DryRun } else { Step::Submit };
        let (_stand_in, cordon) = troubled(kind, &[(step, Trouble::RedirectTo(elsewhere.port()))]);
        assert_eq!(refusal(&cordon, "SELECT 1").await.kind, RefusalKind::Dsn);
        assert!(elsewhere.warehouse.requests.lock().is_empty());
    }
}

#[tokio::test]
async fn snowflake_takes_a_key_pair_and_renews_only_what_it_can() {
    let (stand_in, with_token) =
        troubled(Kind::Snowflake, &[(Step::Submit, Trouble::ExpiredToken), (Step::Poll, Trouble::ExpiredToken)]);
    assert_eq!(refusal(&with_token, "SELECT 1").await.kind, RefusalKind::Auth);
    let key = stand_in.folder.path().join("key.p8");
    std::fs::write(&key, rsa_key()).unwrap();
    let url = format!(
        "snowflake://admin@acme-main.privatelink/db/public?private_key={}&endpoint={}",
        key.display(),
        stand_in.endpoint()
    );
    assert_eq!(rows(&connect(&url, Overrides::new()), "SELECT 1").await, json!([[1]]));
    assert_eq!(
        refusal(&connect(&url.replace("/db/", "/other/"), Overrides::new()), "SELECT 1").await.kind,
        RefusalKind::Dsn
    );
}

#[tokio::test]
async fn a_result_that_snowflake_calls_incomplete_is_flagged() {
    let (_stand_in, cordon) = troubled(Kind::Snowflake, &[]);
    let data = query(&cordon, "SELECT id AS incomplete FROM parts").await.into_result().unwrap();
    assert_eq!((data.row_count, data.truncated), (3, true));
}

#[tokio::test]
async fn bigquery_takes_googles_credentials_and_contacts_only_its_endpoint() {
    let (stand_in, elsewhere) = (StandIn::start(Kind::Bigquery), StandIn::start(Kind::Bigquery));
    let url = format!("bigquery://acme/db?endpoint={}", stand_in.endpoint());
    let file = stand_in.folder.path().join("credentials.json");
    let account = json!({"type": "service_account", "client_email": "reader@example.com", "private_key": rsa_key(),
        "private_key_id": "1"});
    let user =
        json!({"type": "authorized_user", "client_id": "id", "client_secret": "secret", "refresh_token": "refresh"});
    for (mut credentials, issuer, tokens) in
        [(account.clone(), &elsewhere, 0), (account, &stand_in, 2), (user, &stand_in, 4)]
    {
        credentials["token_uri"] = format!("{}/token", issuer.endpoint()).into();
        std::fs::write(&file, credentials.to_string()).unwrap();
        stand_in.warehouse.troubles.lock().push((Step::Poll, Trouble::ExpiredToken));
        let cordon = connect(&format!("{url}&credentials={}", file.display()), Overrides::new());
        assert_eq!([rows(&cordon, "SELECT 1").await, rows(&cordon, "SELECT 2").await], [json!([[1]]), json!([[2]])]);
        assert_eq!(count(&stand_in, Step::Token), tokens);
    }
    assert!(elsewhere.warehouse.requests.lock().is_empty());

    let by_default = Run::of(command(&["query", &url, "SELECT 1"]).env("GOOGLE_APPLICATION_CREDENTIALS", &file));
    assert_eq!(by_default.code, Some(0), "{}", by_default.stderr);
}

#[tokio::test]
async fn bigquery_refuses_what_would_cost_too_much() {
    let stand_in = StandIn::start(Kind::Bigquery);
    let capped = |most: &str| connect(&format!("{}&max_bytes_billed={most}", stand_in.url()), Overrides::new());
    for (most, reason) in [
        ("1MiB", "query would read 4.8 MiB, and max_bytes_billed is 1.0 MiB"),
        ("8MiB", "query exceeded the max_bytes_billed of 8.0 MiB"),
    ] {
        let refusal = refusal(&capped(most), "SELECT id FROM parts").await;
        assert_eq!((refusal.limit, &*refusal.reason), (Some(Limit::Cost), reason));
    }
    assert!(stand_in.warehouse.jobs.lock().is_empty());
    assert_eq!(rows(&capped("1GiB"), "SELECT count(*) FROM parts").await, json!([[4]]));
}
