//! Finds e-mail addresses and card numbers, in time that grows only with the text's length.

use std::collections::VecDeque;
use std::ops::{Range, RangeInclusive};

const CARD_DIGITS: RangeInclusive<usize> = 13..=19;

pub fn emails(text: &str) -> Vec<Range<usize>> {
    let address = |(at, _)| {
        let start = text[..at].trim_end_matches(|c: char| c.is_alphanumeric() || "._%+-'".contains(c)).len();
        let after = &text[at + 1..];
        let rest = after.trim_start_matches(|c: char| c.is_alphanumeric() || ".-".contains(c));
        // A sentence can end right after it.
        let domain = after[..after.len() - rest.len()].trim_end_matches(['.', '-']);
        let (_, top) = domain.rsplit_once('.')?;
        (start < at && top.starts_with(char::is_alphabetic)).then_some(start..at + 1 + domain.len())
    };
    text.match_indices('@').filter_map(address).collect()
}

/// A number may be written in groups, with other groups of digits before and after it. The ranges may overlap.
pub fn cards(text: &str) -> Vec<Range<usize>> {
    let (mut found, mut groups, mut digits) = (Vec::new(), VecDeque::<Range<usize>>::new(), Vec::new());
    for group in groups_of_digits(text) {
        let gap = groups.back().map(|last| &text[last.end..group.start]);
        if !matches!(gap, Some(" " | "-" | "\u{a0}")) {
            groups.clear();
        }
        groups.push_back(group.clone());
        while groups.iter().map(Range::len).sum::<usize>() > *CARD_DIGITS.end() {
            groups.pop_front();
        }
        digits.clear();
        for earlier in groups.iter().rev() {
            digits.extend(text[earlier.clone()].bytes().rev().map(|digit| digit - b'0'));
            if is_card(&digits) {
                found.push(earlier.start..group.end);
            }
        }
        // Only a card's last group is shorter. This spares dates with times, and most lists of numbers.
        if group.len() < 4 {
            groups.clear();
        }
    }
    found
}

fn groups_of_digits(text: &str) -> impl Iterator<Item = Range<usize>> {
    let (bytes, mut end) = (text.as_bytes(), 0);
    std::iter::from_fn(move || {
        let start = end + bytes[end..].iter().position(u8::is_ascii_digit)?;
        end = start + bytes[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        Some(start..end)
    })
}

/// By its length, its first digit and Luhn's checksum. `reversed` has its last digit first.
fn is_card(reversed: &[u8]) -> bool {
    let term = |(place, digit): (usize, &u8)| if place % 2 == 0 { *digit } else { digit * 2 % 10 + digit / 5 };
    CARD_DIGITS.contains(&reversed.len())
        && matches!(reversed.last(), Some(2..=6))
        && reversed.iter().enumerate().map(term).sum::<u8>() % 10 == 0
}
