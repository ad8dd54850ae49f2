//! Collects an engine's rows under the masks and the caps.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use super::{Applied, Data, Limit, Refusal, RefusalKind, Value, advice, json_length};
use crate::limits::{Key, Limits, OnRowLimit};

const MASK: &str = "***";
/// The brackets around the rows.
const EMPTY_RESULT_BYTES: u64 = 2;
/// How many times its JSON a row may take on the wire, with escapes, wrappers and indentation.
const MOST_ENCODING_OVERHEAD: u64 = 8;

#[derive(Clone, Debug)]
pub(crate) struct Column {
    pub(crate) name: String,
    pub(crate) declared_type: Option<String>,
}

/// A result in the making. An engine pushes rows until it is told to stop.
#[derive(Debug)]
pub(crate) struct Rows {
    limits: Limits,
    columns: Vec<Column>,
    masked: Vec<usize>,
    rows: Vec<Vec<Value>>,
    json_bytes: u64,
    cut: Option<Applied>,
    columns_with_cut_values: BTreeSet<usize>,
}

impl Rows {
    pub(crate) fn new(columns: Vec<Column>, masked: &[usize], limits: &Limits) -> Self {
        let masked = masked.iter().copied().filter(|place| *place < columns.len()).collect();
        let (rows, cut, columns_with_cut_values) = Default::default();
        Self {
            limits: limits.clone(),
            columns,
            masked,
            rows,
            json_bytes: EMPTY_RESULT_BYTES,
            cut,
            columns_with_cut_values,
        }
    }

    pub(crate) fn columns(&self) -> &[Column] {
        &self.columns
    }

    pub(crate) fn names_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.columns.iter_mut().map(|column| &mut column.name)
    }

    pub(crate) fn is_cut(&self) -> bool {
        self.cut.is_some()
    }

    /// A row with more bytes of text and blobs than this cannot fit, and need not be fetched.
    pub(crate) fn room(&self) -> u64 {
        let cuts_values = self.limits.max_cell_bytes().is_some() && !self.is_full();
        if cuts_values { self.limits.largest_row() } else { self.bytes_left() }
    }

    fn bytes_left(&self) -> u64 {
        if self.is_full() { 0 } else { self.limits.max_result_bytes().saturating_sub(self.json_bytes) }
    }

    /// Masks first, so that where the result is cut says nothing about the masked values.
    pub(crate) fn push(&mut self, mut row: Vec<Value>) -> ControlFlow<()> {
        row.resize(self.columns.len(), Value::Null);
        self.masked.iter().for_each(|place| row[*place] = Value::Text(MASK.to_owned()));
        let most_bytes = self.limits.max_cell_bytes().map_or(usize::MAX, |bytes| bytes as usize);
        let cuttable = (0..row.len()).filter(|place| most_bytes < usize::MAX && !self.masked.contains(place));
        let cut_places: Vec<usize> = cuttable.filter(|place| row[*place].cut(most_bytes)).collect();
        let separator = u64::from(!self.rows.is_empty());
        let bytes = json_length(&row) + separator;
        if bytes > self.bytes_left() {
            self.overflow();
            return ControlFlow::Break(());
        }
        self.json_bytes += bytes;
        self.rows.push(row);
        self.columns_with_cut_values.extend(cut_places);
        ControlFlow::Continue(())
    }

    /// Like [`Self::push`], for cells as an engine sent them. Decoding a nested value takes many times its
    /// size, so that is spared for masked cells, and for a row that is far too large to fit.
    pub(crate) fn push_encoded<T: AsRef<[u8]>>(
        &mut self,
        cells: Vec<Option<T>>,
        decode: impl Fn(usize, T) -> Value,
    ) -> ControlFlow<()> {
        let shown = cells.into_iter().take(self.columns.len()).enumerate();
        let shown: Vec<_> = shown.map(|(place, cell)| cell.filter(|_| !self.masked.contains(&place))).collect();
        let bytes: usize = shown.iter().flatten().map(|cell| cell.as_ref().len()).sum();
        if bytes as u64 > self.bytes_left().saturating_mul(MOST_ENCODING_OVERHEAD).max(self.room()) {
            self.overflow();
            return ControlFlow::Break(());
        }
        self.push(
            shown
                .into_iter()
                .enumerate()
                .map(|(place, cell)| cell.map_or(Value::Null, |cell| decode(place, cell)))
                .collect(),
        )
    }

    /// For a gate to read and change. [`Self::capped`] must follow, since their size is then no longer known.
    pub(crate) fn values_mut(&mut self) -> &mut Vec<Vec<Value>> {
        &mut self.rows
    }

    /// The same rows under these limits, with further columns masked.
    pub(crate) fn capped(self, limits: &Limits, masked: &BTreeSet<usize>) -> Self {
        let masked = Vec::from_iter(masked | &self.masked.into_iter().collect());
        let mut capped = Self::new(self.columns, &masked, limits);
        if self.rows.into_iter().try_for_each(|row| capped.push(row)).is_continue() && self.cut.is_some() {
            capped.overflow();
        }
        capped
    }

    /// Masks further columns in the rows that it has.
    pub(crate) fn mask(&mut self, columns: &BTreeSet<usize>) {
        for row in &mut self.rows {
            columns.iter().for_each(|place| row[*place] = Value::Text(MASK.to_owned()));
        }
    }

    /// Records that there is another row, for which there is no room.
    pub(crate) fn overflow(&mut self) {
        self.cut = Some(match self.is_full() {
            true => Applied::RowCap { limit: self.limits.max_rows() },
            false => Applied::ByteCap { limit: self.limits.max_result_bytes() },
        });
    }

    pub(crate) fn finish(self, sql: &str) -> Result<(Data, Vec<Applied>), Refusal> {
        match self.cut {
            Some(Applied::RowCap { limit }) if self.limits.on_row_limit() == OnRowLimit::Refuse => {
                let reason = format!("the result has more than {limit} rows");
                return Err(Refusal::exceeded(Limit::Rows, reason, advice::for_too_many_rows(sql, limit)));
            }
            Some(Applied::ByteCap { .. }) if self.rows.is_empty() => {
                let reason = format!("the first row alone exceeds {}", self.limits.get(Key::MaxResultBytes));
                let remediation = "Select fewer columns, or take substr() or length() of the long ones.";
                return Err(Refusal::exceeded(Limit::ResultBytes, reason, remediation));
            }
            _ => {}
        }
        let mask = |&column: &usize| Applied::Mask { column, name: self.columns[column].name.clone() };
        let long: Vec<usize> = self.columns_with_cut_values.iter().copied().collect();
        let cell_limit = self.limits.max_cell_bytes().filter(|_| !long.is_empty());
        let names: Vec<&str> = long.iter().map(|place| &*self.columns[*place].name).collect();
        let advice = [
            self.cut.as_ref().map(|_| advice::for_further_rows(self.rows.len())),
            cell_limit.map(|limit| advice::for_cut_values(&names, limit)),
        ];
        let omitted = advice.into_iter().flatten().reduce(|all, more| format!("{all} {more}"));
        let cell_cap = cell_limit.map(|limit| Applied::CellCap { limit, columns: long });
        let applied = self.masked.iter().map(mask).chain(self.cut.clone()).chain(cell_cap).collect();
        let (columns, types) = (self.columns.into_iter().enumerate())
            .map(|(index, column)| (column.name, column.declared_type.or_else(|| shared_class(&self.rows, index))))
            .unzip();
        let data = Data {
            columns,
            types,
            row_count: self.rows.len(),
            rows: self.rows,
            truncated: self.cut.is_some(),
            omitted,
        };
        Ok((data, applied))
    }

    /// The rows of a statement of our own, which are of no use in part.
    pub(crate) fn into_whole(self) -> Result<Vec<Vec<Value>>, Refusal> {
        let too_large =
            || Refusal::new(RefusalKind::Other, "the datasource's catalog is too large", "Tell the operator.");
        if self.is_cut() { Err(too_large()) } else { Ok(self.rows) }
    }

    fn is_full(&self) -> bool {
        self.rows.len() as u64 >= self.limits.max_rows()
    }
}

fn shared_class(rows: &[Vec<Value>], column: usize) -> Option<String> {
    let mut classes = rows.iter().filter_map(|row| row.get(column)?.storage_class());
    let first = classes.next()?;
    classes.all(|class| class == first).then(|| first.to_owned())
}
