//! Binds parameters as text, which the server reads as it would a literal.

use bytes::BytesMut;
use tokio_postgres::types::{Format, IsNull, ToSql, Type, to_sql_checked};

use crate::callback::BoxError;
use crate::input::Param;

#[derive(Debug)]
pub(super) struct AsText<'a>(pub(super) &'a Param);

/// The type of a string is left to the server, so that it can be a date, a decimal or a UUID too.
pub(super) fn type_of(param: &Param) -> Type {
    match param {
        Param::Null | Param::Text(_) => Type::UNKNOWN,
        Param::Bool(_) => Type::BOOL,
        // Many functions take an `integer`, and no `bigint`.
        Param::Integer(number) if i32::try_from(*number).is_ok() => Type::INT4,
        Param::Integer(_) => Type::INT8,
        Param::Real(_) => Type::FLOAT8,
        Param::Blob(_) => Type::BYTEA,
    }
}

impl ToSql for AsText<'_> {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, BoxError> {
        let Some(text) = self.0.as_text(|bytes| format!("\\x{}", hex::encode(bytes))) else { return Ok(IsNull::Yes) };
        out.extend_from_slice(text.as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}
