//! Why no connection could be made: the step that failed, what a caller is told, and the fix for the operator.
//!
//! The drivers flatten their causes into text, so a fault is recognised by its words.

use crate::envelope::Fix;
use crate::envelope::Step::{self, Connection, Database, Login, Name, Rights, Tls};

const fn fix(step: Step, signs: &'static str, reason: &'static str, text: &'static str) -> Fix {
    Fix { step, signs, reason, text }
}

macro_rules! untrusted {
    ($signs:literal, $why:literal, $text:literal) => {
        fix(Tls, $signs, concat!("the server's TLS certificate is not trusted: ", $why), $text)
    };
}

pub(super) static NETWORK: &[Fix] = &[
    fix(
        Login,
        "channel binding",
        "the login cannot be bound to the TLS channel",
        "Use TLS and a SCRAM password, or remove channel_binding.",
    ),
    fix(
        Name,
        "failed to lookup|dns error",
        "the server's name is not known",
        "Check the host's spelling, and that this machine is on its network.",
    ),
    untrusted!(
        "notvalidforname|not valid for name",
        "it is for another name",
        "Use a host name that is in the certificate."
    ),
    untrusted!("expired", "it has expired", "Renew it, or correct this machine's clock."),
    untrusted!("notvalidyet|not valid yet", "it is not valid yet", "Correct this machine's clock, or the server's."),
    untrusted!(
        "unknownissuer|causedasendentity",
        "no trusted authority has issued it",
        "Get the authority's file from the provider, and name it in sslrootcert."
    ),
    untrusted!("revoked", "it is revoked", "Give the server a new one."),
    untrusted!("unknownrevocationstatus", "no current list of revocations covers it", "Renew the file in sslcrl."),
    untrusted!("purpose|key usage", "it is not meant for a server", "Give the server one for server authentication."),
    untrusted!(
        "signature",
        "a signature is wrong, or its algorithm or key is too weak",
        "Give the server one with SHA-256, and a key of 2,048 bits or more."
    ),
    untrusted!("peer certificate", "it or its chain is malformed", "Check it with `openssl verify`."),
    fix(
        Tls,
        "certificaterequired|unknownca|badcertificate",
        "the server wants a client certificate that it trusts",
        "Name one in sslcert, and its key in sslkey.",
    ),
    fix(
        Tls,
        "does not support tls|requested encryption level",
        "the server does not offer TLS",
        "Switch TLS on at the server, or off in the string if the network is safe.",
    ),
    fix(
        Tls,
        "corrupt message",
        "what answers on that port does not speak TLS",
        "Check the port, since TLS often has one of its own.",
    ),
    fix(
        Tls,
        "tls|ssl|encryption|fatal alert|incompatible",
        "no TLS connection could be made to the server",
        "Check that it has TLS 1.2 or later, and what its log says.",
    ),
    fix(
        Connection,
        "sql browser|sql server instance",
        "SQL Browser does not give the instance's port",
        "Give the port in the string, or open UDP 1434.",
    ),
    fix(
        Connection,
        "connection refused",
        "nothing listens at the server's address",
        "Check the port, and that the server runs and listens on that address.",
    ),
    fix(
        Connection,
        "no such file",
        "the server's socket does not exist",
        "Check its path and the port, and that the server runs.",
    ),
    fix(
        Connection,
        "timed out|unreachable|no route",
        "the server does not answer",
        "Check the host and the port, and that a firewall or a list of addresses lets this machine in.",
    ),
    fix(
        Connection,
        "target_session_attrs",
        "no server has the role that target_session_attrs asks for",
        "Add such a host, or remove that parameter.",
    ),
    fix(
        Connection,
        "",
        "the server cannot be reached, or the connection to it broke",
        "Check that the port is this engine's, and whether it needs TLS.",
    ),
];

pub(super) static LOGIN: &[Fix] = &[
    fix(
        Login,
        "password missing|using password: no",
        "the server wants a password, and the datasource has none",
        "Put it into the string, or into the environment or a password file.",
    ),
    fix(
        Login,
        "certificate",
        "the server wants a client certificate that it trusts",
        "Name one in sslcert, and its key in sslkey.",
    ),
    fix(
        Login,
        "insecure transport|connection is insecure|no encryption|ssl off",
        "the server takes no such login without TLS",
        "Ask for TLS in the string, or let this user and address in at the server.",
    ),
    fix(
        Login,
        "pg_hba.conf|is not allowed to connect",
        "the server takes no such login from this machine",
        "Let this user and address in at the server.",
    ),
    fix(
        Login,
        "",
        "the server refused the datasource's credentials",
        "Check the user and the password. In a URL, percent-encode their special characters.",
    ),
];

pub(super) static DATABASE: &[Fix] = &[
    fix(
        Rights,
        "permission denied|access denied",
        "the datasource's account may not use that database, or the server lacks it",
        "Check its name, and grant the account the right to use it.",
    ),
    fix(
        Database,
        "",
        "the server lacks the database, or something else that the datasource's URL names",
        "Check its name, also for case.",
    ),
];

/// The first that fits. The last of each list fits all.
pub(super) fn find(fixes: &'static [Fix], message: &str) -> &'static Fix {
    let message = message.to_lowercase();
    fixes.iter().find(|fix| fix.signs.split('|').any(|sign| message.contains(sign))).unwrap_or(&fixes[0])
}
