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

    /// The organisation's attributes, with the embedder's over them.
    pub(crate) fn of_call(org: &str, organisations: Option<&Self>, embedders: &Self) -> Self {
        let given = organisations.into_iter().chain([embedders]).flat_map(|attributes| attributes.0.clone());
        let given = given.filter(|(name, _)| !Self::BUILT_IN.contains(&name.as_str()));
        Self(given.chain([("org".to_owned(), org.into())]).collect())
    }

    pub(crate) fn set(&mut self, name: String, value: Attribute) {
        self.0.insert(name, value);
    }

    /// The error is for the operator, and holds no value.
    pub(crate) fn get(&self, name: &str) -> Result<&Attribute, String> {
        let value = self.0.get(name).ok_or_else(|| format!("the caller has no attribute {name}"))?;
        value.problem().map_or(Ok(value), |problem| Err(format!("the attribute {name} {problem}")))
    }

    pub(crate) fn problems(&self) -> impl Iterator<Item = String> {
        self.0.keys().filter_map(|name| match Self::BUILT_IN.contains(&name.as_str()) {
            true => Some(format!("the attribute {name} is built in; choose another name")),
            false => self.get(name).err(),
        })
    }

    /// Whether `{name}` refers to an attribute.
    pub(crate) fn is_name(name: &str) -> bool {
        name.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_alphanumeric() || c == '_')
    }
}
