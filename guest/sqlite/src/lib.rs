//! SQLite as a component of the `engine` world.

mod chunked;
mod collations;
mod page_cache;
mod read_ahead;
mod read_only;
mod reads;
mod regexp;
mod schema;
mod series;
mod session;
mod statement;
mod system;
mod vfs;

mod bindings {
    wit_bindgen::generate!({ path: "../../wit/engine", world: "engine" });

    use super::Engine;
    export!(Engine);
}

use std::cell::RefCell;

use bindings::exports::sqlcordon::engine::connection::{self as wit, Column, Failure, Options, Read, Step, Value};
use bindings::sqlcordon::engine as host;
use session::Session;

thread_local! {
    static SESSION: RefCell<Option<Session>> = const { RefCell::new(None) };
}

struct Engine;

impl wit::Guest for Engine {
    fn open(options: Options) -> Result<bool, Failure> {
        read_ahead::forget();
        if SESSION.with_borrow_mut(|session| session.as_mut().is_some_and(|session| session.carry_over(options))) {
            return Ok(true);
        }
        // Closing first lets the new page cache reuse the old one's memory.
        SESSION.set(None);
        SESSION.set(Some(Session::open(options)?));
        Ok(false)
    }

    fn prepare(sql: String, params: Vec<Value>, note_reads: bool) -> Result<Vec<Column>, Failure> {
        reads::restart(note_reads);
        with_session(|session| session.prepare(&sql, &params))
    }

    fn reads() -> Vec<Read> {
        reads::take()
    }

    fn next(max_row_bytes: u64, withheld: Vec<u32>) -> Result<Step, Failure> {
        with_session(|session| session.next(max_row_bytes, &withheld))
    }

    fn finish() {
        with_session(Session::finish);
    }
}

fn with_session<T>(action: impl FnOnce(&mut Session) -> T) -> T {
    SESSION.with_borrow_mut(|session| action(session.as_mut().expect("the host calls `open` first")))
}
