//! Native SQLite in a second process, which is where POSIX locks have their effect.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use rusqlite::Connection;

const DATABASE: &str = "TEST_WRITER_DATABASE";

pub struct Writer {
    process: Child,
    replies: Lines<BufReader<ChildStdout>>,
}

impl Writer {
    pub fn start(path: &Path) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        let mut process = command.env(DATABASE, path).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { replies: BufReader::new(process.stdout.take().unwrap()).lines(), process }
    }

    pub fn execute(&mut self, sql: &str) {
        assert_eq!(self.try_execute(sql), "ok", "{sql}");
    }

    /// Gives "ok" or the error. `.close` closes the connection, and the next statement opens another.
    pub fn try_execute(&mut self, sql: &str) -> String {
        writeln!(self.process.stdin.as_mut().unwrap(), "{sql}").unwrap();
        self.replies.next().unwrap().unwrap()
    }
}

/// Kills the process, as a crash would.
impl Drop for Writer {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

/// Runs before `main`, and turns the test binary into the writer when it was started as one.
#[ctor::ctor(unsafe)]
fn serve_as_writer() {
    let Some(path) = std::env::var_os(DATABASE) else { return };
    let mut connection = None;
    for line in std::io::stdin().lines().map(Result::unwrap) {
        let outcome = match line.as_str() {
            ".close" => connection.take().map_or(Ok(()), |open: Connection| open.close().map_err(|(_, error)| error)),
            sql => connection.get_or_insert_with(|| Connection::open(&path).unwrap()).execute_batch(sql),
        };
        println!("{}", outcome.map_or_else(|error| error.to_string(), |()| "ok".to_owned()));
    }
    std::process::exit(0);
}
