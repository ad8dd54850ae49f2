//! Finds what must be true wherever a WHERE or an ON is, through AND, OR and NOT.

use sqlparser::ast::{BinaryOperator, Expr, UnaryOperator};

use super::Reader;
use crate::analysis::clauses::operands_of;
use crate::limits::Stopped;

/// Something that a comparison shows.
pub(super) trait Fact: Sized {
    /// Those that follow from `comparison` being true, or being false. It may also be NULL, which shows nothing.
    fn from_comparison(reader: &Reader<'_>, comparison: &Expr, is_true: bool) -> Vec<Self>;

    /// Widens this to something that also follows from one of `others`. False if there is no such thing.
    fn widen(&mut self, others: &[Self]) -> bool;
}

impl Reader<'_> {
    pub(super) fn facts<F: Fact>(&self, predicate: &Expr, is_true: bool) -> Result<Vec<F>, Stopped> {
        self.stop.check()?;
        let operator = match predicate {
            Expr::Nested(inner) => return self.facts(inner, is_true),
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => return self.facts(expr, !is_true),
            Expr::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } => op,
            comparison => return Ok(F::from_comparison(self, comparison, is_true)),
        };
        // A true AND, or a false OR, settles all of its operands. Otherwise any one of them may be the reason.
        let settles_all = (*operator == BinaryOperator::And) == is_true;
        let mut facts: Vec<F> = Vec::new();
        for (place, operand) in operands_of(predicate, operator, self.dialect).into_iter().enumerate() {
            let more = self.facts(operand, is_true)?;
            match settles_all || place == 0 {
                true => facts.extend(more),
                false => facts.retain_mut(|fact| self.stop.check().is_ok() && fact.widen(&more)),
            }
        }
        self.stop.check().map(|()| facts)
    }
}
