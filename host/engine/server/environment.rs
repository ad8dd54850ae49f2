//! What a vendor's own client takes from the environment and the home folder.

use std::collections::BTreeMap;
use std::path::Path;

use super::parameters;
use crate::dialect::Dialect;
use crate::os::{self, expand_home};

type Parameters = BTreeMap<&'static str, String>;

/// Adds what the string leaves out: first from its service, and then from the variables.
pub(super) fn fill(dialect: Dialect, given: &mut Parameters) -> Result<(), String> {
    let variables = parameters::tables(dialect).flat_map(|table| &table.environment);
    let set = variables.filter_map(|(variable, name)| Some((name.clone(), std::env::var(variable).ok()?)));
    let set = parameters::read(dialect, set.collect()).map_err(|problem| format!("in the environment, {problem}"))?;
    let of_service = given.get("service").or(set.get("service")).map(|name| service(name)).transpose()?;
    // Other drivers' words for the mode are the string's own choice too.
    let has_mode = ["ssl", "sslaccept"].iter().any(|name| given.contains_key(name));
    for (name, value) in of_service.into_iter().flatten().chain(set).filter(|(name, _)| !has_mode || *name != "sslmode")
    {
        given.entry(name).or_insert(value);
    }
    Ok(())
}

/// A section of libpq's file of services.
fn service(name: &str) -> Result<Parameters, String> {
    let path = std::env::var_os("PGSERVICEFILE").map_or_else(|| expand_home("~/.pg_service.conf".as_ref()), Into::into);
    let text = read(&path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let mut lines = text
        .trim_start_matches('\u{feff}')
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines
        .find(|line| line.starts_with(&format!("[{name}]")))
        .ok_or_else(|| format!("{} has no such service", path.display()))?;
    let setting =
        |line: &str| line.split_once('=').map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned()));
    let pairs = lines.take_while(|line| !line.starts_with('[')).map(setting).collect::<Option<Vec<_>>>();
    // To libpq, the first of two holds.
    let pairs = pairs.map(|pairs| pairs.into_iter().rev().collect());
    let problem = |problem: String| format!("in {}, {problem}", path.display());
    parameters::read(Dialect::Postgres, pairs.ok_or_else(|| problem("a line is not name=value".to_owned()))?)
        .map_err(problem)
}

/// From the first line of a file like `~/.pgpass` that fits a host, a port, a database and a user.
pub(in crate::engine) fn password_from_file(path: &Path, wanted: [&str; 4]) -> Option<String> {
    let text = read(path).ok()?;
    if os::owner_and_mode(path).ok()?.1 & 0o077 != 0 {
        tracing::warn!("{} is ignored, since others can read it; run chmod 600 on it", path.display());
        return None;
    }
    let mut lines = text.trim_start_matches('\u{feff}').lines().filter(|line| !line.starts_with('#')).map(fields);
    let fits = |fields: &Vec<String>| {
        fields.len() > 4 && fields.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted)
    };
    lines.find(fits).map(|mut fields| fields.swap_remove(4))
}

/// A comment may be in any encoding.
fn read(path: &Path) -> std::io::Result<String> {
    Ok(String::from_utf8_lossy(&std::fs::read(path)?).into_owned())
}

/// They are split by colons, and a backslash escapes.
fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut characters) = (Vec::new(), String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            other => field.push(other),
        }
    }
    fields.push(field);
    fields
}
