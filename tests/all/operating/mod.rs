//! What someone on call uses. The console has its own tests, in a browser.

pub mod calls;
mod cluster;
mod telemetry;

use crate::support::admin::admin_section;
use crate::support::server::{Site, digest};
use crate::support::*;

const RUNAWAY: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n";

/// Two organisations on one plan, whose tokens are their names. `http` has more keys for that section.
pub fn site(http: &str, more: &str) -> Site {
    let org = |name: &str| format!("[orgs.{name}]\nplan = 'free'\ntokens = [{:?}]\n", digest(name));
    Site::new(&format!(
        "[datasources.app]\nurl = {SHOP:?}\n[plans.free]\ndatasources = ['app']\nlimits.timeout = 600\n\
         quota = {{ per = 'month', calls = 1000000 }}\n{}{}{}[store]\n[http]\nmetrics_tokens = [{:?}]\n{http}\n{more}",
        org("acme"),
        org("zenith"),
        admin_section(),
        digest("metrics")
    ))
}
