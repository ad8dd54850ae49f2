//! What a gate did to a call, in one word.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Applied, Envelope, RefusalKind};

/// Where several apply, the last counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Effect {
    Pass,
    Warn,
    Recommend,
    Filter,
    Redact,
    Mask,
    Rewrite,
    Reject,
    /// The gate could not decide, or the statement is invalid. A built-in gate's refusal is `Reject`.
    Error,
}

impl Effect {
    /// With what shows it: the refusal, the new SQL, the filters or the warning. Only `gate`'s verdicts count.
    pub(super) fn of<T>(envelope: &Envelope<T>, gate: &str) -> (Self, String) {
        if let Some(refusal) = &envelope.refusal {
            use RefusalKind::*;
            let is_verdict = matches!(refusal.kind, Permission | SensitiveColumns | Governance);
            return (if is_verdict { Self::Reject } else { Self::Error }, refusal.to_string());
        }
        let masks = envelope.verdicts.iter().any(|verdict| verdict.gate == gate && !verdict.columns.is_empty());
        let changes = envelope.applied.iter().filter_map(|change| match change {
            Applied::Rewrite { sql, .. } => Some((Self::Rewrite, sql.clone())),
            Applied::Mask { .. } if masks => Some((Self::Mask, json!(change).to_string())),
            Applied::Redact { .. } => Some((Self::Redact, json!(change).to_string())),
            _ => None,
        });
        let filters = row_filters(envelope);
        let filtered = (!filters.is_empty()).then(|| (Self::Filter, filters.join("; ")));
        let warnings =
            envelope.warnings.iter().filter(|verdict| verdict.gate == gate).map(|verdict| match &verdict.sql {
                Some(sql) => (Self::Recommend, sql.clone()),
                None => (Self::Warn, verdict.detail.clone()),
            });
        let effects = changes.chain(filtered).chain(warnings);
        effects.rev().max_by_key(|(effect, _)| *effect).unwrap_or((Self::Pass, "no verdict".to_owned()))
    }
}

/// Each as `TABLE: CONDITION`.
pub(super) fn row_filters<T>(envelope: &Envelope<T>) -> Vec<String> {
    let filters = envelope.verdicts.iter().filter_map(|verdict| verdict.row_filter.as_ref());
    filters.map(|filter| format!("{}: {}", filter.table, filter.condition)).collect()
}
