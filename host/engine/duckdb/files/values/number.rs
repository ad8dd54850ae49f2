//! Numbers, with either decimal mark, and with or without marks between thousands.

use std::borrow::Cow;
use std::net::Ipv4Addr;

use super::{Parsed, Shape, TEXT_MARK, is_digits};

/// Any decimal of this many digits survives the trip through a double.
const DIGITS_OF_DOUBLE: usize = 15;
const DIGITS_OF_DECIMAL: usize = 38;
/// A longer fraction is a computed real, and no amount of money.
const LONGEST_MONEY_SCALE: usize = 6;
const GROUP_MARKS: [char; 5] = ['\'', '\u{2019}', '\u{a0}', '\u{202f}', ' '];
const AROUND_AMOUNTS: &str = "$€£¥₹₩₽¢%°()+-\u{2212} \u{a0}";

#[derive(Clone, Copy, Default)]
pub(in super::super) struct Digits {
    whole: usize,
    scale: usize,
    has_exponent: bool,
    exceeds_integer: bool,
    exceeds_double: bool,
    /// As `1.10` has.
    has_needless_zero: bool,
    /// As `1.9` has.
    has_short_fraction: bool,
}

impl Digits {
    pub(super) fn add(&mut self, other: Self) {
        (self.whole, self.scale) = (self.whole.max(other.whole), self.scale.max(other.scale));
        self.has_exponent |= other.has_exponent;
        self.exceeds_integer |= other.exceeds_integer;
        self.exceeds_double |= other.exceeds_double;
        self.has_needless_zero |= other.has_needless_zero;
        self.has_short_fraction |= other.has_short_fraction;
    }

    /// A program pads all its numbers with zeros, or none.
    pub(super) fn may_be_versions(self) -> bool {
        self.has_needless_zero && self.has_short_fraction
    }

    pub(super) fn has_fraction(self) -> bool {
        self.scale > 0
    }

    /// None if only text keeps all digits, or if they are long ids.
    pub(in super::super) fn sql_type(self) -> Option<String> {
        if self.scale == 0 && !self.has_exponent {
            (!self.exceeds_integer).then(|| "BIGINT".to_owned())
        } else if !self.exceeds_double {
            Some("DOUBLE".to_owned())
        } else {
            let fits = !self.has_exponent && self.whole + self.scale <= DIGITS_OF_DECIMAL;
            fits.then(|| format!("DECIMAL({DIGITS_OF_DECIMAL}, {})", self.scale))
        }
    }
}

/// Codes are no numbers: `007`, a phone's `+4712345`, or `2310009E13`.
pub(super) fn parse(text: &str, mark: char) -> Option<Parsed<'_>> {
    let (sign, unsigned) = split_sign(text, mark);
    let mut shape = Shape::default();
    if ["inf", "infinity"].iter().any(|word| word.eq_ignore_ascii_case(unsigned)) && sign.is_ascii() {
        shape.digits.has_exponent = true;
        return Some(Parsed { text: text.into(), shape });
    }
    let (mantissa, exponent) =
        unsigned.split_at(unsigned.bytes().position(|byte| byte | 0x20 == b'e').unwrap_or(unsigned.len()));
    let (grouped, fraction) = mantissa.split_once(mark).unwrap_or((mantissa, ""));
    let whole = if is_digits(grouped) { grouped.into() } else { ungroup(grouped, mark, !fraction.is_empty())? };
    let is_code = (whole.len() > 1 && whole.starts_with('0'))
        || (fraction.is_empty() && sign == "+" && whole.len() > 4)
        || (fraction.is_empty() && !exponent.is_empty() && whole.len() > 1);
    if is_code || mantissa.is_empty() || mantissa.ends_with(mark) || !is_digits(fraction) {
        return None;
    }

    shape.depends_on_format = !fraction.is_empty() || grouped.contains(['.', ',']);
    shape.is_respelled = matches!(whole, Cow::Owned(_)) || !sign.is_ascii() || (mark != '.' && !fraction.is_empty());
    let text: Cow<'_, str> = if shape.is_respelled {
        let (minus, point) =
            (if matches!(sign, "" | "+") { "" } else { "-" }, if fraction.is_empty() { "" } else { "." });
        [minus, &whole, point, fraction, exponent].concat().into()
    } else {
        text.into()
    };
    let has_exponent = !exponent.is_empty();
    if has_exponent && !text.parse::<f64>().is_ok_and(f64::is_finite) {
        return None;
    }
    shape.digits = Digits {
        whole: whole.len(),
        scale: fraction.len(),
        has_exponent,
        exceeds_integer: whole.len() > 18 && text.parse::<i64>().is_err(),
        exceeds_double: !has_exponent && !fits_double(&whole, fraction.trim_end_matches('0')),
        has_needless_zero: mark == '.' && fraction.len() > 1 && fraction.ends_with('0'),
        has_short_fraction: fraction.len() == 1,
    };
    Some(Parsed { text, shape })
}

/// Any minus but `-` before the number comes back as U+2212. Accountants write `(1.50)` or `1.50-`.
fn split_sign(text: &str, mark: char) -> (&str, &str) {
    let enclosed = text.strip_suffix(')').and_then(|rest| rest.strip_prefix('(')).or_else(|| text.strip_suffix('-'));
    match enclosed.filter(|amount| amount.contains(mark)) {
        Some(amount) => ("\u{2212}", amount),
        None => text.split_at(text.len() - text.strip_prefix(['-', '\u{2212}', '+']).unwrap_or(text).len()),
    }
}

/// Plain spaces count only before a fraction, since phone numbers have them too.
fn ungroup(grouped: &str, mark: char, has_fraction: bool) -> Option<Cow<'static, str>> {
    let separator = grouped.chars().find(|c| !c.is_ascii_digit())?;
    let is_separator = separator == if mark == '.' { ',' } else { '.' } || GROUP_MARKS.contains(&separator);
    let (first, rest) = grouped.split_once(separator)?;
    let is_grouped = (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && rest.split(separator).all(|group| group.len() == 3 && is_digits(group));
    let is_address = grouped.parse::<Ipv4Addr>().is_ok();
    (is_separator && is_grouped && !is_address && (separator != ' ' || has_fraction))
        .then(|| grouped.replace(separator, "").into())
}

/// Whether a double gives these digits back, or they are those that a program printed for one.
fn fits_double(whole: &str, fraction: &str) -> bool {
    if whole.len() + fraction.len() <= DIGITS_OF_DOUBLE {
        return true;
    }
    let written = format!("{whole:0>1}.{fraction}");
    written.parse::<f64>().is_ok_and(|real| {
        real.to_string() == written.trim_end_matches('.')
            || (fraction.len() > LONGEST_MONEY_SCALE && format!("{real:.*}", fraction.len().min(400)) == written)
    })
}

/// Whether it is a number, perhaps with a currency, a short unit or an accountant's minus.
pub(super) fn is_amount(text: &str) -> bool {
    let is_unit = |word: &str| word.chars().count() <= 3 && !word.contains(|c: char| c.is_ascii_digit());
    let bare = text.rsplit_once(' ').filter(|(_, unit)| is_unit(unit)).map_or(text, |(number, _)| number);
    let bare = bare.trim_matches(|c| c == TEXT_MARK || AROUND_AMOUNTS.contains(c));
    parse(bare, '.').or_else(|| parse(bare, ',')).is_some()
}

/// Whether a person would take it for a number, such as `EUR 5.00`, `1 234` or `1,23,456.00`.
pub(super) fn resembles(text: &str) -> bool {
    let is_currency = |word: &str| word.len() <= 3 && word.ends_with(|c: char| !c.is_ascii_digit());
    let after_currency = text.split_once(' ').filter(|(word, rest)| is_currency(word) && rest.contains(['.', ',']));
    let bare = after_currency.map_or(text, |(_, amount)| amount);
    let groups = || bare.trim_start_matches('-').split(|c| c == '.' || c == ',' || GROUP_MARKS.contains(&c));
    let is_grouped = groups().all(|group| (1..=3).contains(&group.len()) && is_digits(group))
        && groups().skip(1).all(|group| group.len() > 1)
        && groups().skip(1).any(|group| group.len() == 3)
        && bare.parse::<Ipv4Addr>().is_err();
    is_grouped || is_amount(bare)
}
