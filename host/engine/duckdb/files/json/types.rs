//! The type that holds all values at one place in a file's rows, and what a clean copy must change for it.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::super::values::{Column, Context, Format, Shape, Tally, Typed};
use super::super::{Options, column_names, identifier};
use super::records::members;
use crate::schema::Note;

/// Beyond these, an object is more likely keyed by its data, and stays JSON.
const MOST_COLUMNS: usize = 2000;
const MOST_NESTED_MEMBERS: usize = 200;
const MOST_MEMBERS_IN_ALL: usize = 10_000;
const DEEPEST: usize = 16;

const BROKEN_ESCAPE: &str = "has a \\u escape that is half of a character";

pub(super) enum Type {
    Null,
    Boolean,
    Number(Shape),
    Text(Column),
    /// Scalars of several kinds, from this line on.
    Mixed(Tally),
    List(Box<Type>),
    Struct(IndexMap<String, Type>),
    Json,
}

pub(super) struct Observer<'a> {
    options: &'a Options,
    members_left: usize,
    depth: usize,
    /// The first thing that no reader can give back whole.
    pub(super) flaw: Option<&'static str>,
}

pub(super) struct Plan {
    pub(super) sql: String,
    pub(super) conversion: Conversion,
    /// The names and types in a struct.
    pub(super) members: Vec<(String, String)>,
}

pub(super) enum Conversion {
    None,
    /// A number becomes a string, since DuckDB would round it on the way to its type.
    Quote,
    Respell(Typed),
    Items(Box<Conversion>),
    /// By key, with the name that it gets.
    Members(IndexMap<String, (String, Conversion)>),
}

fn items(list: &RawValue) -> Option<Vec<&RawValue>> {
    serde_json::from_str(list.get()).ok()
}

fn string(value: &RawValue) -> Option<String> {
    serde_json::from_str(value.get()).ok()
}

/// An object that is keyed by ids, dates or addresses holds data in its keys, which a type must not show.
fn is_name(key: &str) -> bool {
    !key.starts_with(|c: char| c.is_ascii_digit())
        && key.bytes().filter(u8::is_ascii_digit).count() < 3
        && !key.contains(['@', '.', '/'])
        || key.strip_prefix('@').is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_alphabetic()))
}

impl<'a> Observer<'a> {
    pub(super) fn new(options: &'a Options) -> Self {
        Self { options, members_left: MOST_MEMBERS_IN_ALL, depth: 0, flaw: None }
    }

    /// Widens `known` to hold `value`.
    pub(super) fn add(&mut self, known: &mut Type, value: &RawValue, line: u64) {
        self.depth += 1;
        if self.depth > DEEPEST || self.try_add(known, value, line).is_none() {
            *known = Type::Json;
        }
        self.depth -= 1;
    }

    fn add_flaw<T>(&mut self, flaw: &'static str) -> Option<T> {
        self.flaw.get_or_insert(flaw);
        None
    }

    /// None if only JSON can hold it.
    fn try_add(&mut self, known: &mut Type, value: &RawValue, line: u64) -> Option<()> {
        let first = *value.get().as_bytes().first()?;
        if let Type::Null = known {
            *known = match first {
                b'n' => Type::Null,
                b't' | b'f' => Type::Boolean,
                b'"' => Type::Text(Column::of_dates(self.options)),
                b'[' => Type::List(Box::new(Type::Null)),
                b'{' => Type::Struct(IndexMap::new()),
                _ => Type::Number(Shape::default()),
            };
        }
        match (&mut *known, first) {
            (_, b'n') | (Type::Boolean, b't' | b'f') => {}
            (Type::List(item), b'[') => items(value)?.into_iter().for_each(|value| self.add(item, value, line)),
            (Type::Struct(known), b'{') => {
                let most = if self.depth == 1 { MOST_COLUMNS } else { MOST_NESTED_MEMBERS };
                let members = members(value).or_else(|| self.add_flaw(BROKEN_ESCAPE))?;
                let keys: HashSet<&str> = members.iter().map(|(key, _)| &**key).collect();
                if keys.len() < members.len() {
                    return self.add_flaw("has a key twice in one object");
                }
                for (key, value) in members {
                    if !known.contains_key(&key) {
                        let fits = known.len() < most && (self.depth == 1 || is_name(&key));
                        self.members_left = self.members_left.checked_sub(1).filter(|_| fits)?;
                    }
                    self.add(known.entry(key).or_insert(Type::Null), value, line);
                }
            }
            (Type::List(_) | Type::Struct(_) | Type::Json, _) | (_, b'[' | b'{') => return None,
            // An empty string is no date, and DuckDB would not take it for NULL.
            (Type::Text(column), b'"') => {
                let text = string(value).or_else(|| self.add_flaw(BROKEN_ESCAPE))?;
                column.add(if text.is_empty() { " " } else { &text }, line);
            }
            (Type::Number(shape), b'-' | b'0'..=b'9') => shape.add(Format::Number('.').parse(value.get())?.shape),
            (Type::Mixed(_), _) => {}
            _ => *known = Type::Mixed(Tally { count: 1, first_line: line }),
        }
        Some(())
    }
}

impl Type {
    /// `column` is the one that this type is part of, and None for the rows themselves.
    pub(super) fn settle(&self, column: Option<&str>, options: &Options, notes: &mut Vec<Note>) -> Plan {
        let plan = |sql: &str, conversion| Plan { sql: sql.to_owned(), conversion, members: Vec::new() };
        let mut add_note = |note: Note| notes.push(column.into_iter().fold(note, Note::on_column));
        match self {
            Self::Number(_) | Self::Text(_) if column.is_some_and(|column| options.keeps_as_text(column)) => {
                plan("VARCHAR", Conversion::Quote)
            }
            Self::Null => plan("VARCHAR", Conversion::None),
            Self::Boolean => plan("BOOLEAN", Conversion::None),
            Self::Number(shape) => match shape.digits.sql_type().as_deref() {
                Some(sql @ ("BIGINT" | "DOUBLE")) => plan(sql, Conversion::None),
                sql => plan(sql.unwrap_or("VARCHAR"), Conversion::Quote),
            },
            Self::Text(values) => {
                let mut typed = values.settle(&Context::default());
                typed.notes.drain(..).for_each(add_note);
                plan(
                    &typed.sql.clone(),
                    if typed.is_as_written { Conversion::None } else { Conversion::Respell(typed) },
                )
            }
            Self::Mixed(tally) => {
                let detail =
                    format!("it is text, since the value on {} is of another kind than those above", tally.lines());
                add_note(Note::new(detail, "It sorts and compares as text. Convert it with TRY_CAST."));
                plan("VARCHAR", Conversion::Quote)
            }
            Self::List(item) => match item.settle(column, options, notes) {
                Plan { sql, conversion: Conversion::None, .. } => plan(&format!("{sql}[]"), Conversion::None),
                Plan { sql, conversion, .. } => plan(&format!("{sql}[]"), Conversion::Items(Box::new(conversion))),
            },
            Self::Struct(known) if !known.is_empty() => settle_struct(known, column, options, notes),
            Self::Struct(_) | Self::Json => plan("JSON", Conversion::None),
        }
    }
}

fn settle_struct(
    known: &IndexMap<String, Type>,
    column: Option<&str>,
    options: &Options,
    notes: &mut Vec<Note>,
) -> Plan {
    let (mut members, mut conversions) = (Vec::new(), IndexMap::new());
    for ((key, member), name) in known.iter().zip(column_names(known.keys().map(String::as_str))) {
        let Plan { sql, conversion, .. } = member.settle(column.or(Some(&name)), options, notes);
        if name != key.trim() {
            let note =
                Note::new("a key that is empty, or differs from another only in case, is renamed", "See the schema.");
            notes.push(column.map_or(note.clone().on_column(&name).renaming(key), |column| note.on_column(column)));
        }
        members.push((name.clone(), sql));
        conversions.insert(key.clone(), (name, conversion));
    }
    let is_unchanged = conversions.iter().all(|(key, (name, how))| key == name && matches!(how, Conversion::None));
    let declared: Vec<String> = members.iter().map(|(name, sql)| format!("{} {sql}", identifier(name))).collect();
    let conversion = if is_unchanged { Conversion::None } else { Conversion::Members(conversions) };
    Plan { sql: format!("STRUCT({})", declared.join(", ")), conversion, members }
}

impl Conversion {
    pub(super) fn write(&self, value: &RawValue, output: &mut String) {
        let quoted = |text: &str| serde_json::Value::from(text).to_string();
        match self {
            _ if value.get() == "null" => output.push_str("null"),
            Self::Quote if !value.get().starts_with('"') => output.push_str(&quoted(value.get())),
            Self::None | Self::Quote => output.push_str(value.get()),
            Self::Respell(typed) => match &*typed.respell(&string(value).unwrap_or_default()) {
                "" => output.push_str("null"),
                text => output.push_str(&quoted(text)),
            },
            Self::Items(conversion) => {
                output.push('[');
                for (place, item) in items(value).into_iter().flatten().enumerate() {
                    output.push_str(if place == 0 { "" } else { "," });
                    conversion.write(item, output);
                }
                output.push(']');
            }
            Self::Members(conversions) => {
                output.push('{');
                let known = members(value)
                    .into_iter()
                    .flatten()
                    .filter_map(|(key, value)| Some((conversions.get(&key)?, value)));
                for (place, ((name, conversion), value)) in known.enumerate() {
                    output.push_str(if place == 0 { "" } else { "," });
                    output.push_str(&(quoted(name) + ":"));
                    conversion.write(value, output);
                }
                output.push('}');
            }
        }
    }
}
