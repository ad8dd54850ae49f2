//! Says what is wrong with a statement that an engine has refused.
//!
//! An engine's own words can hold stored values and hidden names, so none is passed on. They only pick one of the
//! sentences in `mistakes.toml`, whose blanks are filled from the caller's SQL and from what the caller may see.

mod blanks;
mod pattern;
mod place;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::call::Fault;
use crate::confine::CTE_PREFIX;
use crate::dialect::Dialect;
use crate::engine::Statement;
use crate::envelope::{Refusal, RefusalKind};
pub(crate) use blanks::Knowledge;
use pattern::Captures;

static KNOWN: LazyLock<Known> =
    LazyLock::new(|| toml::from_str(include_str!("mistakes.toml")).expect("every test of a mistake parses this file"));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Known {
    types: String,
    synonyms: Vec<String>,
    functions: BTreeMap<Dialect, String>,
    mistakes: Vec<Mistake>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Mistake {
    messages: Vec<String>,
    /// What the caller must have written too.
    if_written: Option<String>,
    reason: String,
    remediation: String,
    /// Whether it shows only once values are computed.
    #[serde(default)]
    depends_on_values: bool,
}

/// An engine's error, read for the statement that caused it.
pub(crate) struct Report {
    /// Those whose messages fit, in the file's order.
    candidates: Vec<(&'static Mistake, Captures)>,
    /// The byte of the caller's SQL that the engine points at.
    offset: Option<usize>,
}

impl Report {
    pub(crate) fn new(fault: &Fault, statement: &Statement, dialect: Dialect) -> Self {
        let (message, offset) = place::split(fault.raw.as_deref().unwrap_or_default(), statement.sql_to_run(), dialect);
        let offset = fault.offset.map(|offset| offset as usize).or(offset);
        let offset = offset.and_then(|offset| statement.offset_as_written(offset));
        let message = message.replace(CTE_PREFIX, "");
        let with_captures = |mistake: &'static Mistake| {
            Some((mistake, mistake.messages.iter().find_map(|form| pattern::capture(form, &message))?))
        };
        Self { candidates: KNOWN.mistakes.iter().filter_map(with_captures).collect(), offset }
    }

    pub(crate) fn needs_catalog(&self) -> bool {
        self.has_blank(&["type", "qualified"])
    }

    pub(crate) fn needs_functions(&self) -> bool {
        self.has_blank(&["nearest", "signatures"])
    }

    pub(crate) fn needs_labels(&self) -> bool {
        self.has_blank(&["labels"])
    }

    fn has_blank(&self, blanks: &[&str]) -> bool {
        let texts = self.candidates.iter().flat_map(|(mistake, _)| [&mistake.reason, &mistake.remediation]);
        texts.into_iter().any(|text| blanks.iter().any(|blank| text.contains(&format!("{{{blank}"))))
    }

    /// Improves on the refusal that the engine's code alone gave. `by_name` is the one for a name that is missing.
    pub(crate) fn explain(&self, by_name: Option<Refusal>, by_code: Refusal, knowledge: &Knowledge<'_>) -> Refusal {
        let explained = self.candidates.iter().find_map(|(mistake, captures)| {
            let fill = |text: &str| pattern::fill(text, |blank| knowledge.fill(blank, captures, self.offset));
            if mistake.if_written.as_ref().is_some_and(|form| !knowledge.is_written(form, captures)) {
                return None;
            }
            let kind = match by_code.kind {
                RefusalKind::Other if mistake.depends_on_values => RefusalKind::Evaluation,
                RefusalKind::Other => RefusalKind::Syntax,
                known => known,
            };
            Some(Refusal::new(kind, fill(&mistake.reason)?, fill(&mistake.remediation)?))
        });
        let mut refusal = match (explained, by_name) {
            (None, Some(by_name)) => return by_name,
            (explained, _) => explained.unwrap_or(by_code),
        };
        refusal.reason.extend(self.offset.and_then(|offset| place::describe(knowledge.written.sql, offset)));
        refusal
    }
}
