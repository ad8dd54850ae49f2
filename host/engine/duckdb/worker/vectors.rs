//! Reads values out of DuckDB's vectors: <https://duckdb.org/docs/stable/clients/c/vector>.

use super::api::{Api, Handle, Stream, text};
use crate::engine::duckdb::failure::Failure;
use crate::engine::duckdb::protocol::{Cell, Job, Message};
use crate::envelope::Value;

/// The names of `DUCKDB_TYPE`, by their numbers.
const TYPE_NAMES: &str = "INVALID BOOLEAN TINYINT SMALLINT INTEGER BIGINT UTINYINT USMALLINT UINTEGER UBIGINT FLOAT
    DOUBLE TIMESTAMP DATE TIME INTERVAL HUGEINT VARCHAR BLOB DECIMAL TIMESTAMP_S TIMESTAMP_MS TIMESTAMP_NS ENUM LIST
    STRUCT MAP UUID UNION BIT TIME_TZ TIMESTAMP_TZ UHUGEINT ARRAY ANY BIGNUM NULL STRING_LITERAL INTEGER_LITERAL
    TIME_NS GEOMETRY";

/// A longer string is behind a pointer.
const INLINE_STRING_BYTES: usize = 12;

struct Kind {
    name: &'static str,
    /// In full, such as `DECIMAL(9,2)`.
    label: String,
    /// The integer type that holds a decimal or an enum.
    storage: &'static str,
    /// A decimal's scale, or an array's length.
    size: u64,
    /// An enum's values, or a struct's members.
    names: Vec<String>,
    children: Vec<Kind>,
}

pub(super) fn send_all(
    Stream { api, result }: &mut Stream<'_>,
    job: &Job,
    send: &mut impl FnMut(Message),
) -> Result<(), Failure> {
    // SAFETY: the result is live, and each column and row is below the count that DuckDB gave.
    unsafe {
        let count = (api.column_count)(result);
        let kinds: Vec<Kind> =
            (0..count).map(|column| Kind::of(api, (api.column_logical_type)(result, column))).collect();
        send(Message::Columns(
            (0..count)
                .zip(&kinds)
                .map(|(column, kind)| (text((api.column_name)(result, column)), kind.label.clone()))
                .collect(),
        ));
        loop {
            let mut chunk = (api.fetch_chunk)(*result);
            if chunk.is_null() {
                return Some(text((api.result_error)(result)))
                    .filter(|error| !error.is_empty())
                    .map_or(Ok(()), |error| Err(Failure::Query(error)));
            }
            for row in 0..(api.data_chunk_get_size)(chunk) as usize {
                let mut reader = Reader { api, room: job.max_row_bytes };
                let cell = |(column, kind): (usize, &Kind)| match job.withheld.contains(&column) {
                    true => Ok(Cell::Null),
                    false => reader.cell(kind, (api.data_chunk_get_vector)(chunk, column as u64), row),
                };
                match kinds.iter().enumerate().map(cell).collect() {
                    Ok(cells) => send(Message::Row(cells)),
                    Err(Some(failure)) => return Err(failure),
                    Err(None) => send(Message::Oversized),
                }
            }
            (api.destroy_data_chunk)(&raw mut chunk);
        }
    }
}

fn type_name(id: u32) -> &'static str {
    TYPE_NAMES.split_ascii_whitespace().nth(id as usize).unwrap_or("UNKNOWN")
}

impl Kind {
    /// # Safety
    /// `logical` must be a logical type.
    unsafe fn of(api: &Api, logical: Handle) -> Self {
        // SAFETY: each accessor is called only on the type that it is for.
        unsafe {
            let name = type_name((api.get_type_id)(logical));
            let alias = Some(text((api.logical_type_get_alias)(logical))).filter(|alias| !alias.is_empty());
            let mut kind = Self {
                name,
                label: alias.unwrap_or_else(|| name.to_owned()),
                storage: name,
                size: 0,
                names: Vec::new(),
                children: Vec::new(),
            };
            match name {
                "DECIMAL" => {
                    (kind.storage, kind.size) =
                        (type_name((api.decimal_internal_type)(logical)), (api.decimal_scale)(logical).into());
                    kind.label = format!("DECIMAL({},{})", (api.decimal_width)(logical), kind.size);
                }
                "ENUM" => {
                    kind.storage = type_name((api.enum_internal_type)(logical));
                    kind.names = (0..(api.enum_dictionary_size)(logical))
                        .map(|index| text((api.enum_dictionary_value)(logical, index.into())))
                        .collect();
                }
                "LIST" | "MAP" => kind.children.push(Self::of(api, (api.list_type_child_type)(logical))),
                "ARRAY" => {
                    kind.size = (api.array_type_array_size)(logical);
                    kind.children.push(Self::of(api, (api.array_type_child_type)(logical)));
                }
                "STRUCT" | "UNION" => {
                    for member in 0..(api.struct_type_child_count)(logical) {
                        kind.names.push(text((api.struct_type_child_name)(logical, member)));
                        kind.children.push(Self::of(api, (api.struct_type_child_type)(logical, member)));
                    }
                }
                _ => {}
            }
            if let ("LIST" | "ARRAY", [element]) = (name, &*kind.children) {
                kind.label = format!("{}[]", element.label);
            }
            kind
        }
    }
}

struct Reader<'a> {
    api: &'a Api,
    room: u64,
}

impl Reader<'_> {
    /// The error is None if the row is too large.
    ///
    /// # Safety
    /// `vector` must be of `kind`, and have that row.
    unsafe fn cell(&mut self, kind: &Kind, vector: Handle, row: usize) -> Result<Cell, Option<Failure>> {
        let api = self.api;
        self.room = self.room.checked_sub(1).ok_or(None)?;
        // SAFETY: as required above; each kind is read in the layout that the documentation gives it.
        unsafe {
            let validity = (api.vector_get_validity)(vector);
            if kind.name == "NULL" || (!validity.is_null() && *validity.add(row / 64) >> (row % 64) & 1 == 0) {
                return Ok(Cell::Null);
            }
            let data = (api.vector_get_data)(vector);
            macro_rules! at {
                ($layout:ty) => {
                    data.cast::<$layout>().add(row).read_unaligned()
                };
            }
            let integer = match kind.storage {
                "TINYINT" => Some(at!(i8).into()),
                "SMALLINT" => Some(at!(i16).into()),
                "INTEGER" | "DATE" => Some(at!(i32).into()),
                "BIGINT" => Some(at!(i64).into()),
                "UTINYINT" | "BOOLEAN" => Some(at!(u8).into()),
                "USMALLINT" => Some(at!(u16).into()),
                "UINTEGER" => Some(at!(u32).into()),
                "UBIGINT" => Some(at!(u64).into()),
                "HUGEINT" | "UUID" | "UHUGEINT" => Some(at!(i128)),
                time if time.starts_with("TIME") => Some(at!(i64).into()),
                _ => None,
            };
            Ok(match (kind.name, integer) {
                (_, Some(number)) => self.scalar(kind, number)?,
                ("FLOAT", _) => Cell::RealBits(at!(f32).to_string().parse::<f64>().unwrap_or(f64::NAN).to_bits()),
                ("DOUBLE", _) => Cell::RealBits(at!(u64)),
                ("INTERVAL", _) => {
                    let ([months, days, ..], [_, microseconds]) = (at!([i32; 4]), at!([i64; 2]));
                    Cell::Text(format!("P{months}M{days}DT{}S", Value::decimal_text(microseconds.into(), 6)))
                }
                ("VARCHAR" | "BLOB" | "BIT" | "BIGNUM" | "GEOMETRY", _) => {
                    let (entry, length) = (data.add(16 * row), at!([u32; 4])[0] as usize);
                    self.room = self.room.checked_sub(length as u64).ok_or(None)?;
                    let start = if length <= INLINE_STRING_BYTES {
                        entry.add(4)
                    } else {
                        entry.add(8).cast::<*const u8>().read_unaligned()
                    };
                    string(kind, std::slice::from_raw_parts(start, length))
                }
                ("LIST" | "MAP" | "ARRAY", _) => {
                    let ([first, length], items) = match kind.name {
                        "ARRAY" => ([row as u64 * kind.size, kind.size], (api.array_vector_get_child)(vector)),
                        _ => (at!([u64; 2]), (api.list_vector_get_child)(vector)),
                    };
                    let items = (first..first + length).map(|item| self.cell(&kind.children[0], items, item as usize));
                    let items = items.collect::<Result<Vec<_>, _>>()?;
                    if kind.name == "MAP" {
                        Cell::Map(items.into_iter().filter_map(pair).collect())
                    } else {
                        Cell::List(items)
                    }
                }
                ("STRUCT" | "UNION", _) => {
                    let members = (0..)
                        .zip(&kind.children)
                        .map(|(member, kind)| self.cell(kind, (api.struct_vector_get_child)(vector, member), row));
                    let members = members.collect::<Result<Vec<_>, _>>()?;
                    // A union is a tag, and members of which all but one are NULL.
                    match kind.name {
                        "UNION" => members
                            .into_iter()
                            .skip(1)
                            .find(|member| !matches!(member, Cell::Null))
                            .unwrap_or(Cell::Null),
                        _ => Cell::Struct(kind.names.iter().cloned().zip(members).collect()),
                    }
                }
                _ => return Err(Some(Failure::UnknownType)),
            })
        }
    }

    fn scalar(&self, kind: &Kind, number: i128) -> Result<Cell, Failure> {
        Ok(match kind.name {
            "BOOLEAN" => Cell::Bool(number != 0),
            "DECIMAL" => Cell::Decimal(Value::decimal_text(number, kind.size as usize)),
            "ENUM" => Cell::Text(kind.names.get(number as usize).cloned().unwrap_or_default()),
            "UHUGEINT" => Cell::Integer(number.cast_unsigned().to_string()),
            // The top bit is flipped, so that they sort as signed numbers.
            "UUID" => Cell::Text(uuid::Uuid::from_u128(number.cast_unsigned() ^ (1 << 127)).to_string()),
            time if time == "DATE" || time.starts_with("TIME") => {
                let name = if time == "TIME_TZ" { "time_tz_value".to_owned() } else { time.to_lowercase() };
                // SAFETY: each of these takes a struct of one integer, which travels in one register.
                Cell::Timestamp(unsafe {
                    let create =
                        self.api.library.get::<unsafe extern "C" fn(i64) -> Handle>(format!("duckdb_create_{name}"));
                    text((self.api.get_varchar)(create.map_err(|_| Failure::UnknownType)?(number as i64)))
                })
            }
            _ => Cell::Integer(number.to_string()),
        })
    }
}

fn string(kind: &Kind, bytes: &[u8]) -> Cell {
    match (kind.name, bytes) {
        ("VARCHAR", _) if kind.label == "JSON" => Cell::Json(String::from_utf8_lossy(bytes).into_owned()),
        ("VARCHAR", _) => Cell::Text(String::from_utf8_lossy(bytes).into_owned()),
        ("BIT", [padding, bits @ ..]) => Cell::Text(
            bits.iter()
                .map(|byte| format!("{byte:08b}"))
                .collect::<String>()
                .chars()
                .skip(usize::from(*padding))
                .collect(),
        ),
        ("BIGNUM", [sign, _, _, magnitude @ ..]) => Cell::Integer(bignum(sign & 0x80 == 0, magnitude)),
        _ => Cell::Blob(bytes.to_vec()),
    }
}

fn pair(entry: Cell) -> Option<(Cell, Cell)> {
    let Cell::Struct(members) = entry else { return None };
    let [(_, key), (_, value)] = members.try_into().ok()?;
    Some((key, value))
}

/// The digits of a big-endian magnitude, whose bits are all flipped if the number is negative.
fn bignum(is_negative: bool, magnitude: &[u8]) -> String {
    // The lowest comes first.
    let mut digits = vec![0];
    for byte in magnitude {
        let mut carry = u32::from(if is_negative { !byte } else { *byte });
        for digit in &mut digits {
            carry += *digit * 256;
            (*digit, carry) = (carry % 10, carry / 10);
        }
        while carry > 0 {
            digits.push(carry % 10);
            carry /= 10;
        }
    }
    is_negative
        .then_some('-')
        .into_iter()
        .chain(digits.iter().rev().filter_map(|digit| char::from_digit(*digit, 10)))
        .collect()
}
