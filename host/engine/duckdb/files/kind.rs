//! The kinds of data file, by their names.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::engine::duckdb) enum Kind {
    Csv {
        is_gzip: bool,
    },
    Json {
        is_gzip: bool,
    },
    Excel,
    Parquet,
    /// A folder of Parquet files.
    Parts,
}

/// A data file's name, taken apart.
pub(in crate::engine::duckdb) struct FileName<'a> {
    pub(in crate::engine::duckdb) stem: &'a str,
    pub(in crate::engine::duckdb) kind: Kind,
}

impl<'a> FileName<'a> {
    /// None if it is not a data file's.
    pub(in crate::engine::duckdb) fn parse(name: &'a str) -> Option<Self> {
        let packed = name.rsplit_once('.').filter(|(_, extension)| extension.eq_ignore_ascii_case("gz"));
        let (is_gzip, (stem, extension)) =
            (packed.is_some(), packed.map_or(name, |(inner, _)| inner).rsplit_once('.')?);
        let kind = match &*extension.to_ascii_lowercase() {
            "csv" | "tsv" | "tab" | "psv" => Kind::Csv { is_gzip },
            "json" | "jsonl" | "ndjson" => Kind::Json { is_gzip },
            "xlsx" | "xlsm" | "xlsb" | "xls" | "ods" if !is_gzip => Kind::Excel,
            "parquet" if !is_gzip => Kind::Parquet,
            _ => return None,
        };
        (!stem.is_empty()).then_some(Self { stem, kind })
    }

    /// For a file that a URL names. In a folder, a `.txt` file is more likely prose than Excel's tab-separated text.
    pub(in crate::engine::duckdb) fn parse_alone(name: &'a str) -> Option<Self> {
        let text = name.rsplit_once('.').filter(|(stem, end)| !stem.is_empty() && end.eq_ignore_ascii_case("txt"));
        text.map(|(stem, _)| Self { stem, kind: Kind::Csv { is_gzip: false } }).or_else(|| Self::parse(name))
    }
}

impl Kind {
    pub(super) fn is_gzip(self) -> bool {
        matches!(self, Self::Csv { is_gzip: true } | Self::Json { is_gzip: true })
    }
}
