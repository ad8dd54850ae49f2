//! The `sqlcordon` command.

fn main() -> std::process::ExitCode {
    sqlcordon::cli::main()
}
