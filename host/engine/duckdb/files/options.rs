//! The options of a URL that settle what a file leaves open.

use encoding_rs::Encoding;

use super::values::Order;

const NAMES: &str = "isolation, encoding, delimiter, header, footer, decimal, dates and text";

#[derive(Clone, Default)]
pub(in crate::engine::duckdb) struct Options {
    pub(super) encoding: Option<&'static Encoding>,
    pub(super) delimiter: Option<char>,
    pub(super) header: Option<Header>,
    pub(super) decimal: Option<char>,
    pub(super) dates: Option<Order>,
    pub(super) keeps_footer: bool,
    /// The columns that stay text, in lower case.
    text: Vec<String>,
}

#[derive(Clone, Copy)]
pub(super) enum Header {
    Absent,
    /// It is the first record from this line on that is not empty.
    AtLine(u64),
}

impl Options {
    pub(in crate::engine::duckdb) fn parse(pairs: &[(String, String)]) -> Result<Self, String> {
        let mut options = Self::default();
        for (name, value) in pairs {
            let must_be = |what: &str| format!("{name} must be {what}");
            let word = value.to_ascii_lowercase();
            match &**name {
                "encoding" => {
                    let encoding = Encoding::for_label_no_replacement(word.replace("latin-", "latin").as_bytes());
                    options.encoding = Some(encoding.ok_or(must_be("a name such as windows-1252 or shift_jis"))?);
                }
                "delimiter" => {
                    let delimiter = if matches!(&*word, "tab" | "\\t") { Some('\t') } else { value.parse().ok() };
                    let delimiter = delimiter.filter(|delimiter| !"\" \r\n\0".contains(*delimiter));
                    options.delimiter = Some(delimiter.ok_or(must_be("tab, or one character but a quote or a space"))?);
                }
                "header" => {
                    options.header = Some(match (&*word, word.parse()) {
                        ("false", _) | (_, Ok(0)) => Header::Absent,
                        ("true", _) => Header::AtLine(1),
                        (_, line) => Header::AtLine(line.map_err(|_| must_be("true, false or a line's number"))?),
                    });
                }
                "decimal" => {
                    options.decimal = Some(match &*word {
                        "." | "point" => '.',
                        "," | "comma" => ',',
                        _ => return Err(must_be("point or comma")),
                    });
                }
                "dates" => {
                    options.dates = Some(match &*word {
                        "dmy" => Order::DayFirst,
                        "mdy" => Order::MonthFirst,
                        _ => return Err(must_be("dmy or mdy")),
                    });
                }
                "footer" => options.keeps_footer = !word.parse::<bool>().map_err(|_| must_be("true or false"))?,
                "text" => options.text.extend(value.split(',').map(|name| name.trim().to_lowercase())),
                _ => return Err(format!("the options are {NAMES}")),
            }
        }
        Ok(options)
    }

    pub(super) fn keeps_as_text(&self, column: &str) -> bool {
        self.text.contains(&column.to_lowercase())
    }

    /// The guest writes a sheet as UTF-8 with commas and decimal points, whatever the workbook shows.
    pub(super) fn for_sheets(&self) -> Self {
        Self { encoding: None, delimiter: None, decimal: Some('.'), ..self.clone() }
    }
}
