//! End-to-end tests, in one binary: real guests, real processes and the real `sqlcordon`.

mod agents;
mod apps;
mod audit;
mod authoring;
mod bounds;
mod cli;
mod clients;
mod config;
mod confinement;
mod corpus;
#[cfg(target_os = "linux")]
mod endurance;
mod engines;
mod eval;
mod examples;
mod files;
mod first_start;
mod gates;
mod isolation;
mod limits;
mod live_writer;
mod mcp;
mod oidc;
mod params;
mod reading;
mod released;
mod remediation;
mod reported_faults;
mod results;
mod schema;
mod sharing;
mod shortcuts;
mod stopping;
mod support;
mod tenancy;
mod tenants;
