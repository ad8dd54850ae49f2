//! Facts about a caller, which row filters and sessions refer to.

use std::collections::BTreeMap;

use serde::Deserialize;

/// A fact about a caller, such as its tenant's id. It always stays a value, and never becomes SQL.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(untagged, expecting = "an attribute is text, an integer, a boolean or a list of those")]
#[non_exhaustive]
pub enum Attribute {
    /// Text, without control characters.
    Text(String),
    /// An integer.
    Integer(i64),
    /// True or false.
    Bool(bool),
    /// Several values that are not lists themselves, for `IN ({name})`.
    List(Vec<Attribute>),
}

impl Attribute {
    /// The items of a list, or else the one value.
    pub(crate) fn items(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            single => std::slice::from_ref(single),
        }
    }

    /// A list's items are joined by commas.
    pub(crate) fn to_text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Integer(number) => number.to_string(),
            Self::Bool(truth) => truth.to_string(),
            Self::List(items) => items.iter().map(Self::to_text).collect::<Vec<_>>().join(","),
        }
    }

    fn problem(&self) -> Option<&'static str> {
        self.items().iter().find_map(|item| match item {
            Self::List(_) => Some("has a list inside a list"),
            Self::Text(text) if text.contains(char::is_control) => Some("has a control character"),
            _ => None,
        })
    }
}

macro_rules! conversions {
    ($($variant:ident: $($source:ty),*;)*) => {$($(
        impl From<$source> for Attribute {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*)*};
}

conversions! {
    Text: &str, &String, String;
    Integer: i32, u32, i64;
    Bool: bool;
}

impl<T: Into<Self>> From<Vec<T>> for Attribute {
    fn from(items: Vec<T>) -> Self {
        Self::List(items.into_iter().map(T::into).collect())
    }
}

impl<T: Into<Self>, const N: usize> From<[T; N]> for Attribute {
    fn from(items: [T; N]) -> Self {
        Vec::from(items).into()
    }
}

/// Attributes by their names.
#[derive(Clone, Debug, Default, Deserialize)]
pub(crate) struct Attributes(BTreeMap<String, Attribute>);

impl Attributes {
    /// These come from who is calling, and nothing else may set them.
    const BUILT_IN: [&str; 2] = ["org", "user"];

    /// Each of `layers` replaces what those before it have of the same name.
    pub(crate) fn of_call<'a>(org: &str, user: Option<&str>, layers: impl Iterator<Item = &'a Self>) -> Self {
        let given = layers.flat_map(|attributes| attributes.0.clone()).filter(|(name, _)| !Self::is_built_in(name));
        let built_in = Self::BUILT_IN.into_iter().zip([Some(org), user]);
        Self(given.chain(built_in.filter_map(|(name, value)| Some((name.to_owned(), value?.into())))).collect())
    }

    pub(crate) fn is_built_in(name: &str) -> bool {
        Self::BUILT_IN.contains(&name)
    }

    pub(crate) fn set(&mut self, name: String, value: Attribute) {
        self.0.insert(name, value);
    }

    /// The error is for the operator, and holds no value.
    pub(crate) fn get(&self, name: &str) -> Result<&Attribute, String> {
        let value = self.0.get(name).ok_or_else(|| format!("the caller has no attribute {name}"))?;
        value.problem().map_or(Ok(value), |problem| Err(format!("the attribute {name} {problem}")))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&String, &Attribute)> {
        self.0.iter()
    }

    /// Each with the attribute's name.
    pub(crate) fn problems(&self) -> impl Iterator<Item = (&str, String)> {
        self.0.keys().filter_map(|name| match Self::is_built_in(name) {
            true => Some((&**name, format!("the attribute {name} is built in; choose another name"))),
            false => Some((name, self.get(name).err()?)),
        })
    }

    /// Replaces each `{name}` in `template` with what `spell` gives for that name.
    pub(crate) fn fill(template: &str, spell: impl Fn(&str) -> Result<String, String>) -> Result<String, String> {
        let mut pieces = template.split('{');
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            match piece.split_once('}').filter(|(name, _)| Self::is_name(name)) {
                Some((name, rest)) => filled.extend([&*spell(name)?, rest]),
                None => filled.extend(["{", piece]),
            }
        }
        Ok(filled)
    }

    /// Whether `{name}` refers to an attribute.
    pub(crate) fn is_name(name: &str) -> bool {
        name.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_alphanumeric() || c == '_')
    }
}
