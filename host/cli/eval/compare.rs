//! When two results are the same. Columns count by their place, and not by their name.

use std::cmp::Ordering;
use std::collections::VecDeque;

use crate::{Data, Value};

pub(super) struct Comparison {
    pub(super) is_ordered: bool,
    pub(super) tolerance: f64,
}

impl Comparison {
    pub(super) fn difference(&self, expected: &Data, actual: &Data) -> Option<String> {
        let unequal = |what: &str, expected: usize, actual: usize| {
            (expected != actual).then(|| format!("{what}: expected {expected}, got {actual}"))
        };
        let of_shape = unequal("columns", expected.columns.len(), actual.columns.len())
            .or_else(|| unequal("rows", expected.row_count, actual.row_count));
        if of_shape.is_some() {
            return of_shape;
        }
        let first = expected.rows.iter().zip(&actual.rows).position(|(one, other)| !self.are_all_equal(one, other))?;
        match self.unmatched(&expected.rows, &actual.rows) {
            Some(place) => Some(format!("expected row {} has no counterpart", place + 1)),
            None => self.is_ordered.then(|| format!("the rows are right, but out of order from row {}", first + 1)),
        }
    }

    /// Floats that are nearly equal can sort either way, so a row's counterpart is only near the front.
    fn unmatched(&self, expected: &[Vec<Value>], actual: &[Vec<Value>]) -> Option<usize> {
        let sorted = |rows: &[Vec<Value>]| {
            let mut places: Vec<usize> = (0..rows.len()).collect();
            places.sort_by(|one, other| order_of_rows(&rows[*one], &rows[*other]));
            places
        };
        let mut left = VecDeque::from(sorted(actual));
        sorted(expected).into_iter().find(|place| {
            let counterpart = left.iter().position(|other| self.are_all_equal(&expected[*place], &actual[*other]));
            counterpart.and_then(|counterpart| left.remove(counterpart)).is_none()
        })
    }

    fn are_all_equal(&self, ones: &[Value], others: &[Value]) -> bool {
        ones.len() == others.len() && ones.iter().zip(others).all(|(one, other)| self.are_equal(one, other))
    }

    /// Numbers compare by their value, whatever their type. Only a float brings the tolerance in.
    fn are_equal(&self, one: &Value, other: &Value) -> bool {
        use Value::{Array, Decimal, Integer, Object, Real};

        match (one, other) {
            // However large a count or a time in seconds is, the next one is another.
            (Real(real), Integer(whole)) | (Integer(whole), Real(real)) if real.round() != *whole as f64 => false,
            (Real(one), number) | (number, Real(one)) => as_float(number).is_some_and(|other| {
                let allowed = self.tolerance * one.abs().max(other.abs()).max(1.0);
                let is_finite = one.is_finite() && other.is_finite();
                if is_finite {
                    (one - other).abs() <= allowed
                } else {
                    *one == other || (one.is_nan() && other.is_nan())
                }
            }),
            (Decimal(one), Decimal(other)) => without_zeros(one) == without_zeros(other),
            (Decimal(digits), Integer(number)) | (Integer(number), Decimal(digits)) => {
                without_zeros(digits).parse() == Ok(*number)
            }
            (Array(ones), Array(others)) => self.are_all_equal(ones, others),
            (Object(ones), Object(others)) => {
                let (ones, others) = (by_name(ones), by_name(others));
                let is_same = |(one, other): (&&(String, Value), &&(String, Value))| {
                    one.0 == other.0 && self.are_equal(&one.1, &other.1)
                };
                ones.len() == others.len() && ones.iter().zip(&others).all(is_same)
            }
            _ => one == other,
        }
    }
}

fn by_name(members: &[(String, Value)]) -> Vec<&(String, Value)> {
    let mut sorted: Vec<_> = members.iter().collect();
    sorted.sort_by_key(|(name, _)| name);
    sorted
}

fn without_zeros(digits: &str) -> &str {
    let has_fraction = digits.contains('.') && !digits.contains(['e', 'E']);
    if has_fraction { digits.trim_end_matches('0').trim_end_matches('.') } else { digits }
}

fn as_float(value: &Value) -> Option<f64> {
    match value {
        Value::Integer(number) => Some(*number as f64),
        Value::Real(number) => Some(*number),
        Value::Decimal(digits) => digits.parse().ok(),
        _ => None,
    }
}

/// Any order will do, in which equal values lie together.
fn order_of_rows(ones: &[Value], others: &[Value]) -> Ordering {
    let order = |(one, other): (&Value, &Value)| match (as_float(one), as_float(other), one, other) {
        (Some(one), Some(other), ..) => one.total_cmp(&other),
        (None, None, Value::Text(one), Value::Text(other)) => one.cmp(other),
        (None, None, ..) => format!("{one:?}").cmp(&format!("{other:?}")),
        (one, other, ..) => one.is_some().cmp(&other.is_some()),
    };
    ones.iter().zip(others).map(order).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

#[test]
fn values_that_sqlite_lacks_compare_by_what_they_mean() {
    use Value::{Bool, Integer, Real, Text};

    let decimal = |digits: &str| Value::Decimal(digits.to_owned());
    let json = |text| Value::from_json_text(text).unwrap();
    for (one, other, are_equal) in [
        (decimal("1.50"), decimal("1.5"), true),
        (decimal("100.00"), Integer(100), true),
        (decimal("100"), Integer(1), false),
        (decimal("0.1000000001"), decimal("0.1"), false),
        (decimal("0.1000000001"), Real(0.1), true),
        (decimal("1"), Text("1".into()), false),
        (Integer(1_700_000_000), Real(1_700_000_001.0), false),
        (Integer(3), Real(0.1 * 30.0), true),
        (Bool(true), Integer(1), false),
        (Real(f64::NAN), Real(-f64::NAN), true),
        (Real(f64::INFINITY), Real(1e308), false),
        (json(r#"{"a": [1.0], "b": 2}"#), json(r#"{"b": 2, "a": [1]}"#), true),
        (json(r#"{"a": 1}"#), json(r#"{"b": 1}"#), false),
    ] {
        let comparison = Comparison { is_ordered: false, tolerance: 1e-6 };
        assert_eq!(comparison.are_equal(&one, &other), are_equal, "{one:?} and {other:?}");
    }
}
