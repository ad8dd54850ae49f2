//! The config file, and `doctor`.

use serde_json::json;

use crate::support::server::*;
use crate::support::*;

#[test]
fn a_bad_setting_is_a_start_up_error_with_its_line_and_no_secret() {
    let twice = format!("orgs.a.tokens = [{0:?}]\norgs.b.tokens = [{0:?}]", digest("t"));
    for (config, message) in [
        (
            "\n[datasources.a]\nurl = 'a'\ndescripton = ''",
            "line 4: unknown field `descripton`, expected one of `url`, `description`",
        ),
        ("[limits]\ntimeout = 0", "line 2: timeout must be a time above zero"),
        ("[orgs.a]\nlimits.max_row = 1", "line 2: \"max_row\" is not a limit"),
        ("[orgs.a]\ndatasources = ['b']", "line 2: no datasource is named b"),
        ("[orgs.a]\ntools = ['drop_table']", "line 2: no tool is named drop_table"),
        ("[orgs.a]\ntokens = ['hunter2']", "line 2: a token is given as sha256:"),
        ("[orgs.a]\ntokens = 'hunter2'", "line 2: expected a sequence"),
        ("[[gates]]\npath = 'g.wasm'\norgs = []", "an empty list applies it to nobody"),
        ("[orgs.default]", "line 1: `default` is the operator's own"),
        ("[datasources]\na = 'x://u:hunter2@h'", "line 2: expected a table with a url"),
        ("[datasources.a]\nurl = 'x://u:hunter2@h", "line 2: "),
        ("datasources.a.url = '${SQLCORDON_UNSET}'", "line 1: set the environment variable SQLCORDON_UNSET"),
        ("[oidc]\naudience = 'a'\nissuer = 'http://id.example'", "line 3: this must be an https:// URL"),
        ("[orgs.a]\nplan = 'gold'", "line 2: no plan is named gold"),
        ("[plans.a]\n\nlimits.timeout = 0", "line 3: timeout must be"),
        ("[plans.a]\ntokens = []", "line 2: unknown field `tokens`"),
        ("[plans.a]\nrate = '0/s'", "line 2: a rate is a whole number"),
        ("[plans.a.quota]\nper = 'day'\ncals = 1", "line 3: unknown field `cals`"),
        ("[roles.a]\nquota = { per = 'day' }", "line 2: unknown field `quota`"),
        ("[roles.a]\nscopes.b = {}", "line 2: no datasource is named b"),
        ("[datasources.a]\nurl = 'a'\nurl_template = '{org}'", "either `url` or `url_template`"),
        ("[datasources.a]\nurl_template = 'postgres://u:hunter2@h/d'", "line 2: a url_template needs an attribute"),
        ("[store]\nurl = 'mysql://u:hunter2@h/d'", "line 2: the store needs a SQLite file"),
        ("[oidc]\naudience = 'a'\nissuer = 'https://id.example/{tenantid}'", "set org_claim = \"tid\""),
        (&twice, "line 2: this token is listed twice"),
    ] {
        let run = Site::new(config).run(&["limits"]);
        assert!(
            run.code == Some(2) && run.stderr.contains(message) && !run.stderr.contains("hunter2"),
            "{}",
            run.stderr
        );
    }
}

#[test]
fn paths_start_at_the_files_folder_and_variables_are_expanded() {
    let site = Site::new("# ${NOT_IN_A_COMMENT}\n[datasources.a]\nurl = '${NAME}-$${x}.db'\n[audit]\nurl = 'trail.db'");
    std::fs::copy(SHOP, site.path("shop-${x}.db")).unwrap();
    let run =
        Run::of(site.command(&["query", "a", "SELECT count(*) n FROM orders", "--format=csv"]).env("NAME", "shop"));
    assert_eq!(run.stdout, "n\n200\n", "{}", run.stderr);
    assert!(site.path("trail.db").exists());
}

#[test]
fn an_unusable_limit_or_datasource_stops_nothing_else_and_doctor_reports_it() {
    assert_eq!(Site::new(&two_tenants()).run(&["doctor"]).code, Some(0));
    let site =
        Site::new(&(two_tenants().replace("timeout = 600", "timeout = -1") + "[datasources.gone]\nurl = 'gone.db'"));
    let limits = site.run(&["limits", "shop", "--org=acme", "--format=json"]);
    assert_eq!((&limits.json()["limits"]["timeout"], &limits.json()["limits"]["max_rows"]), (&json!("30s"), &json!(5)));
    assert!(limits.stderr.contains("for organisation acme, timeout must be"));

    let doctor = site.run(&["doctor", "--format=json"]);
    let findings = doctor.json();
    let problems = findings.as_array().unwrap().iter().filter(|finding| finding["status"] == "problem");
    assert_eq!(problems.map(|finding| &finding["subject"]).collect::<Vec<_>>(), ["limits", "datasource gone"]);
    assert_eq!(doctor.code, Some(1));
}

#[test]
fn doctor_deletes_no_audit_row() {
    let site = Site::new("audit.url = 'audit.sqlite'");
    std::fs::copy(crate::released::fixture("audit-2.sqlite"), site.path("audit.sqlite")).unwrap();
    let before = site.audit(&[]).len();
    site.configure(&format!("audit = {{ url = 'audit.sqlite', retention = '1ms' }}\ndatasources.shop.url = {SHOP:?}"));
    assert_eq!(site.run(&["doctor"]).code, Some(0));
    assert_eq!(site.audit(&[]).len(), before + 1);
}
