//! Only types in scope. In PostgreSQL each table is also a type, which tells its columns.

use super::{GateInput, Visibility};
use crate::envelope::{Class, RefusalKind, Verdict};
use crate::text::{LONGEST_NAME, cut};

/// The first words of the types that the grammar spells in its own way, and the catalog in another.
const STANDARD_SPELLINGS: &str =
    "bigint boolean character dec decimal double float int integer national nchar real smallint";

/// A hidden table's type gets the same answer as one that does not exist.
pub(super) fn check(input: &GateInput<'_>) -> Option<Verdict> {
    // Without a database there is nothing to tell.
    let visibility = input.visibility().filter(|visibility| !visibility.whole.types.is_empty())?;
    let name = input.analysis.types.iter().find(|name| !is_in_scope(name, visibility))?.join(".");
    let detail = format!("no such type: {}", cut(&name, LONGEST_NAME));
    Some(Verdict::built_in(
        Class::DataProtection,
        RefusalKind::Syntax,
        detail,
        "Use a built-in type, or that of a column.",
    ))
}

fn is_in_scope(name: &[String], visibility: &Visibility) -> bool {
    let catalog = &visibility.whole;
    let (own, schemas): (_, Vec<&str>) = match name {
        [] => return false,
        [own] if STANDARD_SPELLINGS.split(' ').any(|word| word == own) => return true,
        [own] => (own, ["pg_catalog"].into_iter().chain(catalog.search_path.iter().map(String::as_str)).collect()),
        [.., schema, own] => (own, vec![schema]),
    };
    let look_up = |own: &str| {
        schemas.iter().find_map(|schema| match catalog.place_of(schema, own) {
            Some(index) => Some(visibility.shows_type_of(index)),
            None => catalog.types.contains(&((*schema).to_owned(), own.to_owned())).then_some(true),
        })
    };
    // The type of an array has its element's name after an underscore.
    look_up(own) == Some(true) || own.strip_prefix('_').and_then(look_up) == Some(true)
}
