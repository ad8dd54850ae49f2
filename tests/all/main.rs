//! End-to-end tests, in one binary: real guests, real processes and the real `sqlcordon`.

mod cli;
mod corpus;
mod files;
mod limits;
mod live_writer;
mod reading;
mod reported_faults;
mod results;
mod schema;
mod stopping;
mod support;
