//! Gives a statement's structure the types that a gate knows.

use super::bindings::sqlcordon::gate::query as wit;
use super::facts::name;
use crate::analysis::structure::{Condition, Grouping, Join, KeySide, Operand};

impl From<&Condition> for wit::Condition {
    fn from(Condition { table, column, operator, operands }: &Condition) -> Self {
        let (column, operator) = (column.to_string(), (*operator).to_owned());
        Self { table_use: *table as u32, column, operator, operands: operands.iter().map(Into::into).collect() }
    }
}

impl From<&Operand> for wit::Operand {
    fn from(operand: &Operand) -> Self {
        match operand.clone() {
            Operand::Text(text) => Self::Text(text),
            Operand::Number(digits) => Self::Number(digits),
            Operand::Bool(truth) => Self::Boolean(truth),
            Operand::Parameter(place) => Self::Parameter(place as u32),
            Operand::Expression(sql) => Self::Expression(sql),
        }
    }
}

impl From<&Join> for wit::Join {
    fn from(Join { sources, keys }: &Join) -> Self {
        let sources = sources.iter().map(|source| wit::Source {
            name: source.name.clone(),
            table_use: source.table.map(|place| place as u32),
            kind: source.kind.to_owned(),
            is_single_row: source.is_single_row,
            reads: source.reads.iter().map(|place| *place as u32).collect(),
        });
        let keys = keys.iter().map(|[left, right]| wit::JoinKey { left: left.into(), right: right.into() });
        Self { sources: sources.collect(), keys: keys.collect() }
    }
}

impl From<&KeySide> for wit::KeySide {
    fn from(KeySide { source, column }: &KeySide) -> Self {
        Self { source: *source as u32, column: column.as_deref().map(str::to_owned) }
    }
}

impl From<&Grouping> for wit::Grouping {
    fn from(Grouping { is_outermost, keys, aggregates }: &Grouping) -> Self {
        let keys = keys
            .iter()
            .map(|key| wit::GroupKey { sql: key.sql.clone(), columns: key.columns.iter().map(name).collect() });
        let aggregates = aggregates.iter().map(|call| wit::Aggregate {
            function: call.function.clone(),
            is_distinct: call.is_distinct,
            columns: call.columns.iter().map(name).collect(),
        });
        Self { is_outermost: *is_outermost, keys: keys.collect(), aggregates: aggregates.collect() }
    }
}
