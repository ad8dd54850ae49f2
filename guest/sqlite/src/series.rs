//! `generate_series(start, stop, step)`: <https://sqlite.org/series.html>.
//!
//! rusqlite's own port gives no rows for a falling series such as `(10, 1, -1)`.

use std::borrow::Cow;
use std::ffi::{CStr, c_int};

use rusqlite::types::ValueRef;
use rusqlite::vtab::{
    Context, Filters, IndexConstraintOp, IndexInfo, Module, VTab, VTabConfig, VTabConnection, VTabCursor,
};
use rusqlite::{Connection, Error, Result, ffi};

/// `start` has no default; the others are the shell's.
const DEFAULT_ARGUMENTS: [i64; 3] = [0, 0xffff_ffff, 1];

pub fn register(connection: &Connection) -> Result<()> {
    const MODULE: Module<Series> = Module::eponymous_only_module();
    connection.create_module(c"generate_series", &MODULE, None::<()>)
}

#[repr(C)]
#[derive(Default)]
struct Series(ffi::sqlite3_vtab);

// SAFETY: the struct holds no pointer of ours, and the guest has one thread.
unsafe impl Send for Series {}

// SAFETY: `repr(C)`, with SQLite's base struct first.
unsafe impl VTab for Series {
    type Aux = ();
    type Cursor<'a> = Cursor;

    fn connect(
        connection: &mut VTabConnection,
        _aux: Option<&()>,
        _module: &str,
        _schema: &str,
        _table: &str,
        _arguments: &[&str],
    ) -> Result<(Cow<'static, CStr>, Self)> {
        connection.config(VTabConfig::Innocuous)?;
        Ok((c"CREATE TABLE x(value, start HIDDEN, stop HIDDEN, step HIDDEN)".into(), Self::default()))
    }

    /// The plan's number has one bit for each argument that is given.
    fn best_index(&self, plan: &mut IndexInfo) -> Result<bool> {
        let (mut given, mut count) = (0, 0);
        for argument in 0..3 {
            let candidates: Vec<(usize, bool)> = (plan.constraints().enumerate())
                .filter(|(_, constraint)| constraint.column() == argument + 1)
                .filter(|(_, constraint)| constraint.operator() == IndexConstraintOp::SQLITE_INDEX_CONSTRAINT_EQ)
                .map(|(index, constraint)| (index, constraint.is_usable()))
                .collect();
            match candidates.iter().find(|(_, usable)| *usable) {
                Some(&(index, _)) => {
                    given |= 1 << argument;
                    count += 1;
                    let mut usage = plan.constraint_usage(index);
                    usage.set_argv_index(count);
                    usage.set_omit(true);
                }
                // The argument comes from a table that this join order has not reached yet.
                None if !candidates.is_empty() => return Ok(false),
                None if argument == 0 => return Err(Error::ModuleError("generate_series() needs a start".into())),
                None => {}
            }
        }
        plan.set_idx_num(given);
        plan.set_estimated_cost(2.0);
        plan.set_estimated_rows(1000);
        Ok(true)
    }

    fn open(&self) -> Result<Cursor> {
        Ok(Cursor::default())
    }
}

#[repr(C)]
#[derive(Default)]
struct Cursor {
    base: ffi::sqlite3_vtab_cursor,
    arguments: [i64; 3],
    /// None after a NULL argument, or past the range of an integer.
    value: Option<i64>,
}

// SAFETY: `repr(C)`, with SQLite's base struct first.
unsafe impl VTabCursor for Cursor {
    fn filter(&mut self, given: c_int, _name: Option<&CStr>, values: &Filters<'_>) -> Result<()> {
        self.arguments = DEFAULT_ARGUMENTS;
        self.value = None;
        for (argument, value) in (0..3).filter(|argument| given & (1 << argument) != 0).zip(values.iter()) {
            self.arguments[argument] = match value {
                ValueRef::Null => return Ok(()),
                ValueRef::Integer(number) => number,
                ValueRef::Real(number) => number as i64,
                ValueRef::Text(text) | ValueRef::Blob(text) => leading_integer(&String::from_utf8_lossy(text)),
            };
        }
        if self.arguments[2] == 0 {
            self.arguments[2] = 1;
        }
        self.value = Some(self.arguments[0]);
        Ok(())
    }

    fn next(&mut self) -> Result<()> {
        self.value = self.value.and_then(|value| value.checked_add(self.arguments[2]));
        Ok(())
    }

    fn eof(&self) -> bool {
        let [_, stop, step] = self.arguments;
        self.value.is_none_or(|value| if step > 0 { value > stop } else { value < stop })
    }

    fn column(&self, result: &mut Context, column: c_int) -> Result<()> {
        match column {
            0 => result.set_result(self.value),
            _ => result.set_result(self.arguments[column as usize - 1]),
        }
    }

    fn rowid(&self) -> Result<i64> {
        Ok(self.value.unwrap_or_default())
    }
}

/// As `CAST(text AS INTEGER)`.
fn leading_integer(text: &str) -> i64 {
    let text = text.trim_start();
    let (sign, digits) =
        text.strip_prefix('-').map_or((1, text.strip_prefix('+').unwrap_or(text)), |digits| (-1, digits));
    let digits = digits.chars().map_while(|c| c.to_digit(10));
    digits.fold(0, |number: i64, digit| number.saturating_mul(10).saturating_add(sign * i64::from(digit)))
}
