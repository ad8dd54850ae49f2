//! The columns that a Parquet file's footer declares.

use std::io::{BufReader, Read};

use polars_parquet_format::SchemaElement;
use polars_parquet_format::thrift::protocol::{TCompactInputProtocol, TInputProtocol};

use super::input::Bytes;

/// It holds tens of thousands of columns.
const MOST_SCHEMA_BYTES: usize = 8 * 1024 * 1024;
const SCHEMA_FIELD: i16 = 2;

/// Each column's name, with a text that is equal for equal types. None if it is not a Parquet file.
pub(super) fn columns(bytes: &Bytes, length: u64) -> Option<Vec<(String, String)>> {
    let (mut end, end_offset) = ([0; 8], length.checked_sub(8)?);
    bytes.reader_from(end_offset).read_exact(&mut end).ok()?;
    let footer_length = u32::from_le_bytes(end.strip_suffix(b"PAR1")?.try_into().ok()?);
    let footer = BufReader::new(bytes.reader_from(end_offset.checked_sub(footer_length.into())?));
    let mut thrift = TCompactInputProtocol::new(footer, MOST_SCHEMA_BYTES);

    // The row groups come after the schema, and can be far larger.
    thrift.read_struct_begin().ok()?;
    loop {
        let field = thrift.read_field_begin().ok()?;
        if field.id? == SCHEMA_FIELD {
            break;
        }
        thrift.skip(field.field_type).ok()?;
    }
    let (mut columns, mut nested_left) = (Vec::<(String, String)>::new(), 0_i64);
    // The schema is a tree, listed depth first from its root.
    for place in 0..thrift.read_list_begin().ok()?.size {
        let element = SchemaElement::read_from_in_protocol(&mut thrift).ok()?;
        if place == 0 {
            continue;
        }
        if nested_left == 0 {
            columns.push((element.name, String::new()));
            nested_left = 1;
        }
        nested_left += i64::from(element.num_children.unwrap_or(0).max(0)) - 1;
        let SchemaElement { type_, converted_type, scale, .. } = element;
        columns.last_mut()?.1 += &format!("{:?}", type_.map(|leaf| (leaf, converted_type, scale)));
    }
    Some(columns)
}

#[test]
fn fuzz_footer() {
    let sample = b"\x15\x02\x19\x2c\x48\x01r\x15\x02\x00\x15\x02\x38\x01a\x00\x00\x11\x00\x00\x00PAR1";
    let read = |bytes: &[u8]| columns(&Bytes::Memory(bytes.to_vec()), bytes.len() as u64);
    assert_eq!(read(sample).unwrap()[0].0, "a");
    crate::fuzzing::feed(&[sample], |bytes| assert!(read(bytes).is_none_or(|columns| columns.len() <= bytes.len())));
}
