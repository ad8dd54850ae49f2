//! Between the driver's cells and exact values.

use jiff::civil::{Date, date};
use tiberius::time::{DateTime2, Time};
use tiberius::{Column, ColumnData, ColumnType};

use crate::engine::remote::time::{DAY, SECOND, after, at_offset};
use crate::envelope::{Refusal, RefusalKind, Value};
use crate::input::Param;

const YEAR_1: Date = date(1, 1, 1);
const YEAR_1900: Date = date(1900, 1, 1);
/// The driver makes a float of `money`. Up to here, that still has all four places.
const LARGEST_EXACT_MONEY: f64 = 2e11;

pub(super) fn name_of(column: &Column) -> String {
    let name = match column.column_type() {
        ColumnType::Bit | ColumnType::Bitn => "bit",
        ColumnType::Int1 => "tinyint",
        ColumnType::Int2 => "smallint",
        ColumnType::Int4 | ColumnType::Intn => "int",
        ColumnType::Int8 => "bigint",
        ColumnType::Float4 => "real",
        ColumnType::Float8 | ColumnType::Floatn => "float",
        ColumnType::Money4 => "smallmoney",
        ColumnType::Decimaln => "decimal",
        ColumnType::Numericn => "numeric",
        ColumnType::Datetime4 => "smalldatetime",
        ColumnType::Datetimen => "datetime",
        ColumnType::Daten => "date",
        ColumnType::Timen => "time",
        ColumnType::DatetimeOffsetn => "datetimeoffset",
        ColumnType::Guid => "uniqueidentifier",
        ColumnType::BigVarBin => "varbinary",
        ColumnType::BigBinary => "binary",
        ColumnType::BigVarChar => "varchar",
        ColumnType::BigChar => "char",
        ColumnType::SSVariant => "sql_variant",
        other => return format!("{other:?}").to_lowercase(),
    };
    name.to_owned()
}

pub(super) fn encode(param: &Param) -> &dyn tiberius::ToSql {
    match param {
        Param::Null => &None::<&str>,
        Param::Bool(truth) => truth,
        Param::Integer(number) => number,
        Param::Real(number) => number,
        Param::Text(text) => text,
        Param::Blob(bytes) => bytes,
    }
}

pub(super) fn decode(column: &Column, cell: &ColumnData<'_>) -> Result<Value, Refusal> {
    let is_money = matches!(column.column_type(), ColumnType::Money | ColumnType::Money4);
    let value = match cell {
        ColumnData::F64(Some(amount)) if is_money && amount.abs() > LARGEST_EXACT_MONEY => {
            let reason = "a money value is too large to be returned exactly";
            return Err(Refusal::new(RefusalKind::Other, reason, "Cast the column to decimal(19, 4)."));
        }
        ColumnData::F64(amount) if is_money => amount.map(|amount| Value::Decimal(format!("{amount:.4}"))),
        ColumnData::F64(number) => number.map(Value::Real),
        // Through its shortest digits, so that 0.1 stays 0.1.
        ColumnData::F32(number) => number.and_then(|number| number.to_string().parse().ok()).map(Value::Real),
        ColumnData::U8(number) => number.map(|number| Value::Integer(number.into())),
        ColumnData::I16(number) => number.map(|number| Value::Integer(number.into())),
        ColumnData::I32(number) => number.map(|number| Value::Integer(number.into())),
        ColumnData::I64(number) => number.map(Value::Integer),
        ColumnData::Numeric(number) => {
            number.map(|number| Value::Decimal(Value::decimal_text(number.value(), number.scale().into())))
        }
        ColumnData::Bit(truth) => truth.map(Value::Bool),
        ColumnData::String(text) => text.as_ref().map(|text| Value::Text(text.to_string())),
        ColumnData::Xml(text) => text.as_ref().map(|text| Value::Text(text.to_string())),
        ColumnData::Guid(id) => id.map(|id| Value::Text(id.to_string().to_uppercase())),
        ColumnData::Binary(bytes) => bytes.as_ref().map(|bytes| Value::Blob(bytes.to_vec())),
        moment => iso_8601(moment).map(Value::Text),
    };
    Ok(value.unwrap_or(Value::Null))
}

fn iso_8601(cell: &ColumnData<'_>) -> Option<String> {
    let days = |count: i64| i128::from(count) * DAY;
    let of_day = |time: Time| i128::from(time.increments()) * 10_i128.pow(9_u32.saturating_sub(time.scale().into()));
    let since_year_1 = |moment: DateTime2| days(moment.date().days().into()) + of_day(moment.time());
    Some(match *cell {
        ColumnData::Date(Some(date)) => after(YEAR_1, days(date.days().into()))?.date().to_string(),
        ColumnData::Time(Some(time)) => after(YEAR_1, of_day(time))?.time().to_string(),
        ColumnData::DateTime2(Some(moment)) => after(YEAR_1, since_year_1(moment))?.to_string(),
        ColumnData::DateTimeOffset(Some(moment)) => {
            at_offset(YEAR_1, since_year_1(moment.datetime2()), moment.offset())?
        }
        ColumnData::SmallDateTime(Some(moment)) => {
            let minutes = i128::from(moment.seconds_fragments());
            after(YEAR_1900, days(moment.days().into()) + minutes * 60 * SECOND)?.to_string()
        }
        // It counts in 1/300 s, which the server shows as the nearest millisecond.
        ColumnData::DateTime(Some(moment)) => {
            let milliseconds = (i128::from(moment.seconds_fragments()) * 10 + 1) / 3;
            after(YEAR_1900, days(moment.days().into()) + milliseconds * SECOND / 1000)?.to_string()
        }
        _ => return None,
    })
}

#[test]
fn fuzz_values() {
    use tiberius::numeric::Numeric;
    use tiberius::time::{self, DateTime, DateTimeOffset, SmallDateTime};

    let column = Column::new(String::new(), ColumnType::Money);
    crate::fuzzing::feed(&[[0; 16], [0x7f; 16], [0x80; 16], [0xff; 16]], |bytes| {
        let bits = i128::from_le_bytes(std::array::from_fn(|place| bytes.get(place).copied().unwrap_or_default()));
        let (low, high, scale) = (bits as u64, (bits >> 64) as u32, (bits >> 96) as u8);
        // The driver's types hold no more than three bytes of days, and no larger scale.
        let (date, time) = (time::Date::new(high & 0xff_ffff), Time::new(low, scale));
        let cells = [
            ColumnData::Numeric(Some(Numeric::new_with_scale(bits, scale % 39))),
            ColumnData::F64(Some(f64::from_bits(low))),
            ColumnData::F32(Some(f32::from_bits(high))),
            ColumnData::Date(Some(date)),
            ColumnData::Time(Some(time)),
            ColumnData::DateTime2(Some(DateTime2::new(date, time))),
            ColumnData::DateTimeOffset(Some(DateTimeOffset::new(DateTime2::new(date, time), (bits >> 112) as i16))),
            ColumnData::SmallDateTime(Some(SmallDateTime::new(high as u16, low as u16))),
            ColumnData::DateTime(Some(DateTime::new(high as i32, low as u32))),
        ];
        for value in cells.iter().flat_map(|cell| decode(&column, cell)) {
            crate::fuzzing::assert_in_proportion(&value, &String::from_utf8_lossy(bytes));
        }
    });
}
