//! Tenants as data: users and roles, plans and templates, quotas, the store and the admin API.

mod api;
mod guide;
mod provider;
mod quotas;
mod roles;
pub mod store;
mod templates;

use crate::support::admin::admin_section;
use crate::support::server::digest;

pub const TENANTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/tenants.sqlite");

/// Two plans and a role on a shared table. `store` has the keys of `[store]`.
pub fn saas(store: &str) -> String {
    format!(
        "http.metrics_tokens = [{:?}]\nlimits.timeout = 600\n[store]\n{store}\n{}\
         [datasources.app]\nurl = {TENANTS:?}\nscope.rows = {{ customers = 'tenant_id = {{tenant_id}}' }}\n\
         [plans.free]\ndatasources = ['app']\nlimits = {{ max_rows = 2, max_concurrent = 1 }}\n\
         quota = {{ per = 'month', calls = 3 }}\n\
         [plans.paid]\ndatasources = ['app']\n\
         [roles.support]\nscopes.app.sensitive = ['customers.name']\n",
        digest("metrics"),
        admin_section(),
    )
}
