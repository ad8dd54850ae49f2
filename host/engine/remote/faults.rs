//! Turns an engine's error, once its code has classed it, into a refusal that is safe to show.

use super::fixes;
use crate::call::Fault;
use crate::envelope::{Fix, Limit, Refusal, RefusalKind, Step};
use crate::schema::{Missing, own_part_of};

/// Each is compared with all of the SQL.
const MOST_NAMES: usize = 8;
const SEE_SCHEMA: &str = "Look at the schema, and use only the names that it lists.";

/// What an error's code says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::engine) enum Cause {
    Syntax,
    Params,
    NoTable,
    NoColumn,
    Evaluation,
    Write,
    Privilege,
    Login,
    NoCredentials,
    NoDatabase,
    Unavailable,
    Busy,
    Redirect,
    Memory,
    /// A timeout or a kill that we did not ask for: ours come after the caller is answered.
    Stopped,
    /// Another transaction was in the way.
    Conflict,
    Other,
}

/// `message` may hold stored values, so only parts of it that are also in `sql` are passed on.
pub(in crate::engine) fn classify(cause: Cause, code: &str, message: &str, sql: &str) -> Fault {
    let quoted = message.split(['"', '\'', '`']).skip(1).step_by(2);
    let unquoted = message
        .split_whitespace()
        .filter(|word| word.contains(['.', '_']))
        .map(|word| word.trim_end_matches(['.', ',']));
    classify_among(quoted.chain(unquoted), cause, code, message, sql)
}

/// For an engine that does not quote the names in its messages. `names` are those that it may mean.
pub(in crate::engine) fn classify_among<'a>(
    names: impl IntoIterator<Item = &'a str>,
    cause: Cause,
    code: &str,
    message: &str,
    sql: &str,
) -> Fault {
    let name = names.into_iter().take(MOST_NAMES).find_map(|name| own_part_of(name, sql));
    let refuse = |kind, reason: &str, remediation: &str| {
        Refusal::new(kind, format!("{reason} (code {code})"), remediation).into()
    };
    let fault: Fault = match (cause, name) {
        (Cause::NoTable, Some(name)) => Missing::Table(name).into(),
        (Cause::NoColumn, Some(name)) => Missing::Column(name).into(),
        (Cause::NoTable, None) => refuse(RefusalKind::TableNotFound, "a table does not exist", SEE_SCHEMA),
        (Cause::NoColumn, None) => refuse(RefusalKind::ColumnNotFound, "a column does not exist", SEE_SCHEMA),
        (Cause::Syntax, name) => {
            let place = name.map(|name| format!(" at {name:?}")).unwrap_or_default();
            Refusal::syntax(format!(
                "the engine cannot compile the SQL{place}: check its syntax, functions and types (code {code})"
            ))
            .into()
        }
        (Cause::Params, _) => {
            Refusal::unfitting_params(format!("the parameters do not fit the statement's placeholders (code {code})"))
                .into()
        }
        (Cause::Evaluation, _) => Refusal::evaluation(format!(
            "a value could not be computed, as in a bad cast, an overflow or a division by zero (code {code})"
        ))
        .into(),
        (Cause::Write, _) => {
            Refusal::not_a_read(format!("the engine's read-only mode refused the statement (code {code})")).into()
        }
        (Cause::Privilege, _) => refuse(
            RefusalKind::Permission,
            "the datasource's account may not do this",
            "Read only what the schema lists.",
        ),
        (Cause::Login, _) => not_connected(RefusalKind::Auth, fixes::LOGIN, message),
        (Cause::NoCredentials, _) => refuse(
            RefusalKind::Auth,
            "no credentials were found for the datasource",
            "Ask the operator to give it some.",
        ),
        (Cause::NoDatabase, _) => not_connected(RefusalKind::Dsn, fixes::DATABASE, message),
        (Cause::Unavailable, _) => not_connected(RefusalKind::Network, fixes::NETWORK, message),
        (Cause::Redirect, _) => refuse(
            RefusalKind::Dsn,
            "the server redirects to another, which is not given the credentials",
            "Ask the operator to use an address that does not redirect.",
        ),
        (Cause::Busy, _) => {
            refuse(RefusalKind::Network, "the server takes no more work for now", "Try again in a minute.")
        }
        (Cause::Memory, _) => Refusal::exceeded(
            Limit::Memory,
            format!("query exceeded the server's own memory limit (code {code})"),
            "The server may only be busy, so try once more. Then sort, group and join fewer rows.",
        )
        .retryable()
        .into(),
        (Cause::Stopped, _) => {
            let reason = format!("the server stopped the query by its own limit or its operator (code {code})");
            let remediation = "Try once more. If it is stopped again, make the query do less.";
            Refusal::new(RefusalKind::Other, reason, remediation).retryable().into()
        }
        (Cause::Conflict, _) => {
            let reason = format!("the query conflicted with other work on the server (code {code})");
            Refusal::new(RefusalKind::Other, reason, "Retry it.").retryable().into()
        }
        (Cause::Other, _) => Refusal::other(format!("the engine failed (code {code})")).into(),
    };
    Fault { raw: Some(format!("{code}: {message}").into()), ..fault }
}

fn not_connected(kind: RefusalKind, fixes: &'static [Fix], message: &str) -> Fault {
    let fix = fixes::find(fixes, message);
    let is_retryable = fix.step <= Step::Connection;
    let remediation = match is_retryable {
        true => "Try again in a moment. If it stays, tell the operator; `sqlcordon doctor` says how to mend it.",
        false => "Tell the operator; `sqlcordon doctor` says how to mend it.",
    };
    Fault::with_raw(Refusal { fix: Some(fix), is_retryable, ..Refusal::new(kind, fix.reason, remediation) }, message)
}

/// With all of its causes, since a driver's own message is seldom more than "connection error".
pub(in crate::engine) fn broken(error: &(dyn std::error::Error + 'static)) -> Fault {
    let causes: Vec<String> =
        std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect();
    not_connected(RefusalKind::Network, fixes::NETWORK, &causes.join(": "))
}

pub(in crate::engine) fn garbled(what: impl std::fmt::Display) -> Fault {
    Fault::with_raw(Refusal::other("the engine's reply could not be read"), what.to_string())
}
