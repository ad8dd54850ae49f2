//! The command line. It is public only for the binary's sake, and is no part of the library's API.

mod arguments;
mod audit;
#[cfg(feature = "mcp")]
mod calls;
mod check;
mod doctor;
mod embed;
mod eval;
mod gate;
mod limits;
mod logging;
mod output;
mod precompile;
mod query;
mod reload;
mod schema;
#[cfg(feature = "mcp")]
mod serve;
mod session;
mod sql;
mod token;
#[cfg(feature = "mcp")]
mod traces;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use arguments::{Cli, Verb};

const REFUSED: u8 = 1;
const BAD_USAGE: u8 = 2;

/// Runs the `sqlcordon` command.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let is_server = cli.verb.is_server();
    let _flush_logs = logging::start(cli.options.log_format, is_server);
    if !is_server && !matches!(cli.verb, Verb::Embed) && io::stderr().is_terminal() {
        crate::sandbox::show_progress();
    }
    match run(cli) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(REFUSED),
        Err(error) => {
            format!("{error:#}").lines().for_each(|line| output::note(&format!("error: {line}")));
            ExitCode::from(BAD_USAGE)
        }
    }
}

/// False if the verb ended in a refusal.
fn run(cli: Cli) -> anyhow::Result<bool> {
    let mut runtime = match cli.verb.has_many_clients() {
        true => tokio::runtime::Builder::new_multi_thread(),
        false => tokio::runtime::Builder::new_current_thread(),
    };
    let runtime = runtime.enable_all().build()?;
    let outcome = runtime.block_on(async {
        match cli.verb {
            Verb::Query(arguments) => query::run(&cli.options, arguments).await,
            #[cfg(feature = "mcp")]
            Verb::Serve(arguments) => serve::run(&cli.options, arguments).await,
            #[cfg(feature = "mcp")]
            Verb::Ps(host) => calls::list(&cli.options, &host).await,
            #[cfg(feature = "mcp")]
            Verb::Kill { audit_id, host } => calls::stop(&host, &audit_id).await,
            Verb::Schema(arguments) => schema::run(&cli.options, arguments).await,
            Verb::Check(arguments) => check::run(&cli.options, arguments).await,
            Verb::Limits(arguments) => limits::run(&cli.options, arguments).await,
            Verb::Audit(arguments) => audit::run(&cli.options, arguments),
            Verb::Gate(verb) => gate::run(&cli.options, verb).await,
            Verb::Eval(arguments) => eval::run(&cli.options, arguments).await,
            Verb::Completions { shell } => print_completions(shell),
            Verb::Precompile(arguments) => precompile::run(&cli.options, arguments),
            Verb::Embed => embed::run().await,
            Verb::Token => token::run(&cli.options),
            Verb::Doctor { database } => doctor::run(&cli.options, database.as_deref()).await,
        }
    });
    runtime.shutdown_background();
    outcome
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<bool> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "sqlcordon", &mut script);
    output::bytes(&script)?;
    Ok(true)
}
