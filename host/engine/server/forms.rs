//! Takes each form of connection string apart into names and values.
//!
//! The drivers' parsers cannot do this. Each reads only its own form, and drops or refuses what it does not know.

use std::path::Path;

use percent_encoding::percent_decode_str;

use super::parameters::{is_known, is_same};
use crate::dialect::Dialect::{self, Bigquery, Clickhouse, Mysql, Postgres, Snowflake, Sqlserver, Trino};

const SCHEMES: &str = "sqlite:, duckdb:, postgres:, mysql:, clickhouse:, trino:, sqlserver:, snowflake: or bigquery:";

type Pairs = Vec<(String, String)>;

pub(super) struct Form {
    pub(super) dialect: Dialect,
    pub(super) path: Vec<String>,
    /// A later one replaces an earlier one.
    pub(super) pairs: Pairs,
    pub(super) is_jdbc: bool,
}

impl Form {
    fn new(dialect: Dialect, pairs: Pairs) -> Self {
        Self { dialect, path: Vec::new(), pairs, is_jdbc: false }
    }
}

/// None if `text` is taken for a path. A path is shown in errors, so nothing that may hold a password is.
pub(super) fn read(text: &str, folder: &Path) -> Option<Result<Form, String>> {
    let text = text.trim();
    if let Some((scheme, rest)) = text.split_once("://")
        && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-_:".contains(c))
    {
        return Some(url(&scheme.to_ascii_lowercase(), rest));
    }
    let first_name = text.split_once('=').map(|(name, _)| name.trim());
    let is_list = first_name.is_some_and(|name| [Postgres, Sqlserver].iter().any(|dialect| is_known(*dialect, name)));
    let is_go_dsn =
        ["@tcp(", "@unix(", "@tcp/", "@/"].iter().any(|sign| text.contains(sign)) || text.starts_with("tcp(");
    let squeezed = text.to_lowercase().replace(' ', "");
    let has_password = ["://", "password=", "pwd=", "token="].iter().any(|sign| squeezed.contains(sign))
        || text.contains(" -p")
        || text.split_once(':').is_some_and(|(_, rest)| rest.contains('@'));
    // A folder can be named like a setting, as in `user=7/`.
    if !(is_list || is_go_dsn || has_password)
        || folder.join(text.rsplit_once('?').map_or(text, |(path, _)| path)).exists()
    {
        return None;
    }
    Some(match () {
        () if is_list && is_ado(text) => ado(text),
        () if is_list => keywords(text).map(|pairs| Form::new(Postgres, pairs)),
        () if is_go_dsn => go_dsn(text),
        () => Err(format!(
            "this is no file, and not a connection string of a known form; give only the string, such as a URL that starts with {SCHEMES}"
        )),
    })
}

/// `scheme` may have `jdbc:` before it, and `+driver` after it.
fn url(scheme: &str, rest: &str) -> Result<Form, String> {
    let (is_jdbc, scheme) = scheme.strip_prefix("jdbc:").map_or((false, scheme), |scheme| (true, scheme));
    let (engine, driver) = scheme.split_once(['+', ':']).unwrap_or((scheme, ""));
    let is_clickhouse = || {
        rest.split(['/', '?']).next().is_some_and(|host| host.ends_with(":8123") || host.contains(".clickhouse.cloud"))
    };
    let dialect = match engine {
        "postgres" | "postgresql" | "postgis" | "pgsql" | "cockroachdb" | "redshift" => Postgres,
        "mysql" | "mysql2" | "mariadb" => Mysql,
        "clickhouse" | "clickhousedb" | "ch" => Clickhouse,
        "http" | "https" if is_clickhouse() => Clickhouse,
        "http" | "https" => {
            return Err(format!("say which engine it is, as in clickhouse+{engine}: or trino+{engine}:"));
        }
        "trino" => Trino,
        "sqlserver" | "mssql" => Sqlserver,
        "snowflake" => Snowflake,
        "bigquery" => Bigquery,
        _ => return Err(format!("no engine reads {engine}: URLs; use a path, or {SCHEMES}")),
    };
    let has_properties = |(address, properties): &(&str, &str)| {
        dialect == Sqlserver
            && !address.contains(['@', '/'])
            && properties.split('@').next().is_some_and(|start| start.contains('='))
    };
    let mut form = match rest.split_once(';').filter(has_properties) {
        Some((address, properties)) => {
            Form::new(dialect, [sqlserver_address(address).to_vec(), semicolons(properties)?].concat())
        }
        // To libpq alone, a `+` is not a space.
        None => url_parts(dialect, rest, dialect == Postgres && driver.is_empty() && !is_jdbc).ok_or(format!(
            "write the URL as {engine}://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded"
        ))?,
    };
    // SQLAlchemy's way to pass a whole ODBC string.
    if let Some((_, inner)) = form.pairs.iter().find(|(name, _)| name == "odbc_connect") {
        return ado(inner);
    }
    if engine == "https" || driver == "https" {
        form.pairs.insert(0, pair("ssl", "true"));
    }
    Ok(Form { is_jdbc, ..form })
}

/// None if a `/` in the password has ended it early, so that its rest would be taken for a name.
fn url_parts(dialect: Dialect, text: &str, keeps_plus: bool) -> Option<Form> {
    let before_path = text.split('/').next()?;
    let is_account =
        |(account, _): &(&str, &str)| !account.split_once('?').is_some_and(|(_, query)| query.contains('='));
    let (account, rest) = match before_path.rsplit_once('@').filter(is_account) {
        Some((account, _)) => (account, &text[account.len() + 1..]),
        None => ("", text),
    };
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
    if rest.contains(['@', ';', '#'])
        || query.split('&').any(|pair| pair.split('=').next().is_some_and(|name| name.contains('@')))
    {
        return None;
    }
    let (user, password) = account.split_once(':').unwrap_or((account, ""));
    let mut pairs = vec![pair("user", &decode(user)), pair("password", &decode(password))];
    if dialect == Sqlserver {
        pairs.extend(sqlserver_address(&decode(hosts)));
    } else {
        let (names, ports): (Vec<&str>, Vec<&str>) =
            hosts.split(',').map(split_port).map(|(name, port)| (name, port.unwrap_or_default())).unzip();
        let has_ports = ports.iter().any(|port| !port.is_empty());
        pairs.push(pair("host", &decode(&names.join(","))));
        pairs.extend(has_ports.then(|| pair("port", &ports.join(","))));
    }
    pairs.extend(query_pairs(query, keeps_plus));
    Some(Form {
        path: path.split('/').filter(|part| !part.is_empty()).map(decode).collect(),
        ..Form::new(dialect, pairs)
    })
}

/// SQLAlchemy repeats `host` for each of several.
fn query_pairs(query: &str, keeps_plus: bool) -> Pairs {
    let query = if keeps_plus { query.replace("-c+", "-c ").replace('+', "%2B") } else { query.to_owned() };
    let (hosts, mut others): (Pairs, Pairs) =
        url::form_urlencoded::parse(query.as_bytes()).into_owned().partition(|(name, _)| name == "host");
    others.extend(hosts.into_iter().reduce(|(name, all), (_, next)| (name, format!("{all},{next}"))));
    others
}

/// `user:password@tcp(host:port)/database?name=value`, whose password is not encoded.
fn go_dsn(text: &str) -> Result<Form, String> {
    let form = "write it as USER:PASSWORD@tcp(HOST:PORT)/DATABASE";
    let slash = text.rfind(")/").map(|end| end + 1).or_else(|| text.rfind('/')).ok_or(form)?;
    let (account, address) = text[..slash].rsplit_once('@').unwrap_or(("", &text[..slash]));
    let (database, query) = text[slash + 1..].split_once('?').unwrap_or((&text[slash + 1..], ""));
    let (user, password) = account.split_once(':').unwrap_or((account, ""));
    let address = match address.strip_suffix(')').and_then(|address| address.split_once('(')) {
        _ if database.contains('@') => return Err(form.to_owned()),
        Some(("tcp", host)) => pair("host", host),
        Some(("unix", path)) => pair("socket", path),
        None if matches!(address, "" | "tcp") => pair("host", "127.0.0.1"),
        _ => return Err(form.to_owned()),
    };
    let own = [pair("user", user), pair("password", password), address, pair("database", &decode(database))];
    Ok(Form::new(Mysql, own.into_iter().chain(query_pairs(query, false)).collect()))
}

/// libpq's `name=value` pairs, split by spaces. A value can be in single quotes, and a backslash escapes.
fn keywords(mut text: &str) -> Result<Pairs, String> {
    let mut pairs = Pairs::new();
    while !text.is_empty() {
        let (name, rest) =
            text.split_once('=').ok_or("write each setting as name=value, and a value with spaces in single quotes")?;
        let rest = rest.trim_start();
        let (is_quoted, mut value) = (rest.starts_with('\''), String::new());
        let mut characters = rest[usize::from(is_quoted)..].chars();
        loop {
            match characters.next() {
                None if is_quoted => return Err("a value lacks its closing quote".to_owned()),
                None => break,
                Some('\'') if is_quoted => break,
                Some(space) if space.is_whitespace() && !is_quoted => break,
                Some('\\') => value.extend(characters.next()),
                Some(other) => value.push(other),
            }
        }
        pairs.push((name.trim().to_owned(), value));
        text = characters.as_str().trim_start();
    }
    Ok(pairs)
}

/// Whether the first value ends at a semicolon, and not at a space before the next name.
fn is_ado(text: &str) -> bool {
    let first = text.split_once(';').and_then(|(first, _)| first.split_once('='));
    first.is_some_and(|(_, value)| !value.contains('=') && !value.trim_start().starts_with('\''))
}

/// ADO.NET's and ODBC's form does not name its engine. Only SQL Server's has no key for a host, a port or an SSL mode.
fn ado(text: &str) -> Result<Form, String> {
    let mut pairs = semicolons(text)?;
    let value_of = |key: &str| pairs.iter().find(|(name, _)| is_same(name, key)).map(|(_, value)| value.to_lowercase());
    let driver = value_of("driver").unwrap_or_default();
    let (server, mode) = (value_of("server").unwrap_or_default(), value_of("sslmode"));
    let is_mysql = |text: &str| text.contains("mysql") || text.contains("mariadb");
    let dialect = match value_of("port").as_deref() {
        _ if driver.contains("sql server") => Sqlserver,
        _ if is_mysql(&driver) || matches!(mode.as_deref(), Some("required" | "preferred" | "none" | "disabled")) => {
            Mysql
        }
        Some("3306") => Mysql,
        Some("8123" | "8443") => Clickhouse,
        _ if is_mysql(&server) => Mysql,
        Some(_) => Postgres,
        None if value_of("host").is_some() || mode.is_some() => Postgres,
        None => Sqlserver,
    };
    let is_address = |name: &str| {
        ["server", "data source", "address", "addr", "network address"].iter().any(|key| is_same(name, key))
    };
    if let Some(place) = pairs.iter().position(|(name, _)| dialect == Sqlserver && is_address(name)) {
        let address = sqlserver_address(&pairs[place].1);
        pairs.splice(place..=place, address);
    }
    Ok(Form::new(dialect, pairs))
}

/// `name=value` pairs, split by semicolons. A value can be in quotes or braces, in which the closing one is doubled.
fn semicolons(mut text: &str) -> Result<Pairs, String> {
    let mut pairs = Pairs::new();
    loop {
        text = text.trim_start_matches(|c: char| c == ';' || c.is_whitespace());
        if text.is_empty() {
            return Ok(pairs);
        }
        let form = "write each setting as name=value, and a value with a semicolon in quotes or braces";
        let (name, rest) = text.split_once('=').ok_or(form)?;
        let rest = rest.trim_start();
        let closing = rest
            .chars()
            .next()
            .filter(|first| "{\"'".contains(*first))
            .map(|first| if first == '{' { '}' } else { first });
        let (value, after) = match closing {
            Some(closing) => quoted(&rest[1..], closing).ok_or(form)?,
            None => rest
                .split_once(';')
                .map_or((rest.trim().to_owned(), ""), |(value, after)| (value.trim().to_owned(), after)),
        };
        pairs.push((name.trim().to_owned(), value));
        text = after;
    }
}

fn quoted(mut text: &str, closing: char) -> Option<(String, &str)> {
    let mut value = String::new();
    loop {
        let (part, after) = text.split_once(closing)?;
        value += part;
        let Some(after) = after.strip_prefix(closing) else { return Some((value, after)) };
        value.push(closing);
        text = after;
    }
}

/// `host\instance`, with its port after a comma or a colon.
pub(super) fn sqlserver_address(text: &str) -> [(String, String); 3] {
    let text = text.strip_prefix("tcp:").unwrap_or(text);
    let (place, port) = text.rsplit_once(',').map_or_else(|| split_port(text), |(place, port)| (place, Some(port)));
    let (host, instance) = place.split_once('\\').unwrap_or((place, ""));
    let host = if matches!(host, "." | "(local)") { "localhost" } else { host };
    [pair("host", host), pair("port", port.unwrap_or_default()), pair("instance", instance)]
}

/// An IPv6 address has a port only if it is in brackets, and a path never has one.
pub(super) fn split_port(host: &str) -> (&str, Option<&str>) {
    if let Some((address, rest)) = host.strip_prefix('[').and_then(|host| host.split_once(']')) {
        return (address, rest.strip_prefix(':'));
    }
    let is_port = |(_, port): &(&str, &str)| !port.contains(':') && !host.starts_with('/');
    host.split_once(':').filter(is_port).map_or((host, None), |(name, port)| (name, Some(port)))
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn pair(name: &str, value: &str) -> (String, String) {
    (name.to_owned(), value.to_owned())
}
