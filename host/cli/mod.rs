//! The command line. It is public only for the binary's sake, and is no part of the library's API.

mod arguments;
mod limits;
mod output;
mod query;
mod schema;
mod session;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use clap::Parser;
use tracing_subscriber::EnvFilter;

use arguments::{Cli, Verb};

const REFUSED: u8 = 1;
const BAD_USAGE: u8 = 2;

/// Runs the `sqlcordon` command.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    start_logging();
    match run(cli) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(REFUSED),
        // Whoever reads our output, such as `head`, has seen enough.
        Err(error)
            if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            format!("{error:#}").lines().for_each(|line| output::note(&format!("error: {line}")));
            ExitCode::from(BAD_USAGE)
        }
    }
}

/// False if the verb ended in a refusal.
fn run(cli: Cli) -> anyhow::Result<bool> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        match cli.verb {
            Verb::Query(arguments) => query::run(&cli.options, arguments).await,
            Verb::Schema(arguments) => schema::run(&cli.options, arguments).await,
            Verb::Limits(arguments) => limits::run(&cli.options, arguments).await,
        }
    });
    runtime.shutdown_background();
    outcome
}

fn start_logging() {
    let filter = EnvFilter::try_from_env("SQLCORDON_LOG").unwrap_or_else(|_| EnvFilter::new("warn"));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr);
    logs.with_ansi(io::stderr().is_terminal()).with_target(false).without_time().init();
}
