//! Takes one statement through the analysis, all gates and the policy.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::{Action, BUILT_IN, FunctionLists, Gate, GateFailure, GateInput, Tier, Visibility, policy};
use crate::analysis::{self, Analysis, Parsed, Unanalysable};
use crate::call::{Call, Fault};
use crate::callback::BoxError;
use crate::dialect::Dialect;
use crate::envelope::{Applied, Refusal, RefusalKind, Verdict};
use crate::input::check_sql;
use crate::schema::Catalog;

/// All that a statement is judged against.
pub(crate) struct Review {
    pub(crate) call: Arc<Call>,
    pub(crate) datasource: Arc<str>,
    pub(crate) dialect: Dialect,
    pub(crate) tier: Tier,
    /// If not, `catalog` is empty, and every table is taken to exist.
    pub(crate) has_catalog: bool,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) visibility: Option<Arc<Visibility>>,
    pub(crate) functions: Arc<FunctionLists>,
    pub(crate) gates: Vec<Arc<dyn Gate>>,
}

/// A statement that may run. Dropping its syntax tree needs a worker thread's stack.
pub(crate) struct Approval {
    pub(crate) sql: Arc<str>,
    pub(crate) analysis: Arc<Analysis>,
    pub(crate) parsed: Parsed,
    pub(crate) masked: BTreeSet<usize>,
    warnings: Vec<Verdict>,
    rewrite: Option<Verdict>,
}

impl Review {
    /// Needs a worker thread. Verdicts, warnings and a rewrite are noted in the call's progress.
    pub(crate) fn apply_gates_and_policy(&self, sql: Arc<str>) -> Result<Approval, Fault> {
        self.call.progress.lock().findings = Default::default();
        let mut approval = self.pass(sql)?;
        if let Some(Verdict { gate, rule, sql: Some(sql), .. }) = approval.rewrite {
            self.call.progress.lock().findings.rewrite =
                Some(Applied::Rewrite { gate: gate.clone(), rule, sql: sql.clone() });
            let blame = |mut fault: Fault| {
                fault.refusal.reason = format!("as the gate {gate} rewrote it, {}", fault.refusal.reason);
                fault
            };
            approval = check_sql(&sql).map_err(Fault::from).and_then(|()| self.pass(sql.into())).map_err(blame)?;
            if let Some(again) = approval.rewrite {
                let reason = format!(
                    "the gate {} would rewrite a statement that is already rewritten: {}",
                    again.gate, again.detail
                );
                return Err(Refusal::new(RefusalKind::Governance, reason, again.remediation).into());
            }
        }
        self.call.progress.lock().findings.warnings = std::mem::take(&mut approval.warnings);
        Ok(approval)
    }

    fn pass(&self, sql: Arc<str>) -> Result<Approval, Fault> {
        let is_visible =
            |table: usize| self.visibility.as_ref().is_none_or(|visibility| visibility.access(table).is_some());
        let analysed = analysis::analyse(&sql, self.dialect, &self.catalog, &is_visible, &self.call.stop);
        let (analysis, parsed) = analysed.map_err(|cause| self.explain(cause))?;
        let analysis = Arc::new(analysis);
        let (call, dialect, tier) = (&self.call, self.dialect, self.tier);
        let input = GateInput {
            sql: &sql,
            dialect,
            org: &call.caller.org,
            datasource: &self.datasource,
            tier,
            limits: &call.limits,
            analysis: &analysis,
            shared_analysis: &analysis,
            review: self,
        };

        let (mut masked, mut warnings, mut rewrite) = (BTreeSet::new(), Vec::new(), None);
        let mut judge = |gate: &str, mut verdict: Verdict| {
            gate.clone_into(&mut verdict.gate);
            call.progress.lock().findings.verdicts.push(verdict.clone());
            match policy(&verdict, tier) {
                Action::Reject => return Err(Refusal::new(verdict.kind, verdict.detail, verdict.remediation)),
                Action::Mask => masked.extend(verdict.columns),
                Action::Rewrite => _ = rewrite.get_or_insert(verdict),
                Action::Recommend => warnings.push(verdict),
                Action::Warn => warnings.push(Verdict { sql: None, ..verdict }),
            }
            Ok(())
        };
        for (name, check) in BUILT_IN {
            check(&input).into_iter().try_for_each(|verdict| judge(name, verdict))?;
        }
        for gate in &self.gates {
            self.ask(&**gate, &input)?.into_iter().try_for_each(|verdict| judge(gate.name(), verdict))?;
        }
        Ok(Approval { sql, analysis, parsed, masked, warnings, rewrite })
    }

    fn ask(&self, gate: &dyn Gate, input: &GateInput<'_>) -> Result<Vec<Verdict>, Fault> {
        let broke = |how: &str| BoxError::from(GateFailure(how.to_owned()));
        let outcome =
            catch_unwind(AssertUnwindSafe(|| gate.check(input))).unwrap_or_else(|_| Err(broke("it panicked")));
        self.call.stop.check().map_err(|stopped| self.call.stopped(stopped))?;
        let error = match outcome {
            Ok(verdicts) => match verdicts.iter().find_map(|verdict| nonsense_in(verdict, input.analysis)) {
                None => return Ok(verdicts),
                Some(nonsense) => broke(nonsense),
            },
            Err(error) => error,
        };
        tracing::warn!(gate = gate.name(), cause = error.to_string(), "a gate could not decide");
        let how = error.downcast_ref::<GateFailure>().map(|how| format!(": {how}")).unwrap_or_default();
        let reason = format!("the gate {} could not decide{how}", gate.name());
        let remediation = "Try a simpler query once. If that fails too, give this call's audit_id to the operator.";
        Err(Fault::with_raw(Refusal::new(RefusalKind::GateError, reason, remediation).retryable(), error.to_string()))
    }

    fn explain(&self, cause: Unanalysable) -> Fault {
        match cause {
            Unanalysable::Empty => Refusal::no_statement().into(),
            Unanalysable::TooLarge(reason) => Refusal::sql_too_large(reason).into(),
            Unanalysable::Stopped(stopped) => self.call.stopped(stopped),
            Unanalysable::Malformed(problem) => {
                let refusal = Refusal::syntax(format!("the SQL cannot be parsed: {problem}"));
                let kind = if self.visibility.is_some() { RefusalKind::UnscopableSql } else { refusal.kind };
                Refusal { kind, ..refusal }.into()
            }
        }
    }
}

fn nonsense_in(verdict: &Verdict, analysis: &Analysis) -> Option<&'static str> {
    if [&verdict.rule, &verdict.detail, &verdict.remediation].iter().any(|text| text.trim().is_empty()) {
        Some("it gave a verdict without a rule, a detail or a remediation")
    } else if !verdict.columns.is_empty() && (analysis.has_unknown_outputs || analysis.unresolved.is_some()) {
        Some("it masks columns of a result whose columns are not all known")
    } else if verdict.columns.iter().any(|place| *place >= analysis.outputs.len()) {
        Some("it masks a column that the result does not have")
    } else {
        None
    }
}
