//! Takes one statement through the analysis, all gates and the policy.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::added::Answer;
use super::judge::{Effects, check_sense};
use super::row_filters::NarrowScopes;
use super::{AddedGate, BUILT_IN, Estimate, FunctionLists, GateInput, Subject, Tier, Visibility};
use crate::analysis::{self, Parsed, StatementKind, Unanalysable};
use crate::call::{Call, Fault};
use crate::callback::BoxError;
use crate::dialect::Dialect;
use crate::envelope::{Applied, Refusal, RefusalKind, Verdict};
use crate::input::{Param, check_sql};
use crate::schema::Catalog;

/// Two gates that undo each other's rewrites would go on for ever.
const MOST_REWRITES: usize = 16;

/// All that a statement is judged against.
#[derive(Clone)]
pub(crate) struct Review {
    pub(crate) call: Arc<Call>,
    pub(crate) role: Option<String>,
    pub(crate) params: Arc<[Param]>,
    pub(crate) datasource: Arc<str>,
    pub(crate) dialect: Dialect,
    pub(crate) tier: Tier,
    /// If not, `catalog` is empty, and every table is taken to exist.
    pub(crate) has_catalog: bool,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) visibility: Option<Arc<Visibility>>,
    pub(crate) narrow_scopes: NarrowScopes,
    pub(crate) functions: Arc<FunctionLists>,
    pub(crate) gates: Vec<AddedGate>,
    /// What the engine has said so far, by the statement.
    pub(crate) estimates: HashMap<Arc<str>, Option<Estimate>>,
}

/// How a review ended, if not with a refusal.
pub(crate) enum Reviewed<T> {
    Approved(T),
    /// A gate waits for the estimate of this statement, which may therefore be planned, but not run.
    NeedsEstimate(T),
}

impl<T> Reviewed<T> {
    pub(crate) fn try_map<U>(self, change: impl FnOnce(T) -> Result<U, Fault>) -> Result<Reviewed<U>, Fault> {
        match self {
            Self::Approved(statement) => change(statement).map(Reviewed::Approved),
            Self::NeedsEstimate(statement) => change(statement).map(Reviewed::NeedsEstimate),
        }
    }
}

/// A statement with what the gates made of it. Dropping its syntax tree needs a worker thread's stack.
pub(crate) struct Approval {
    pub(crate) subject: Arc<Subject>,
    pub(crate) parsed: Parsed,
    /// The review's own, narrowed by the gates' row filters.
    pub(crate) visibility: Option<Arc<Visibility>>,
    pub(crate) masked: BTreeSet<usize>,
}

/// One statement's way through the gates, as far as it went.
pub(super) struct Pass {
    pub(super) subject: Arc<Subject>,
    pub(super) parsed: Parsed,
    pub(super) effects: Effects,
    needs_estimate: bool,
}

impl Review {
    /// Needs a worker thread. Verdicts, warnings and rewrites are noted in the call's progress.
    pub(crate) fn apply_gates_and_policy(self: &Arc<Self>, sql: Arc<str>) -> Result<Reviewed<Approval>, Fault> {
        self.call.progress.lock().findings = Default::default();
        let (mut pass, mut rewriters) = (self.pass(sql)?, Vec::new());
        while let Some(Verdict { gate, rule, detail, remediation, sql: Some(sql), .. }) = pass.effects.rewrite.take() {
            if rewriters.last() == Some(&gate) || rewriters.len() == MOST_REWRITES {
                let reason = format!("the gate {gate} would rewrite a statement that is already rewritten: {detail}");
                return Err(Refusal::new(RefusalKind::Governance, reason, remediation).into());
            }
            self.call.progress.lock().findings.applied.push(Applied::Rewrite {
                gate: gate.clone(),
                rule,
                sql: sql.clone(),
            });
            let blame = |mut fault: Fault| {
                fault.refusal.reason = format!("as the gate {gate} rewrote it, {}", fault.refusal.reason);
                fault
            };
            pass = check_sql(&sql).map_err(Fault::from).and_then(|()| self.pass(sql.into())).map_err(blame)?;
            rewriters.push(gate);
        }
        let (needs_estimate, warnings) = (pass.needs_estimate, std::mem::take(&mut pass.effects.warnings));
        let approval = self.apply_row_filters(pass)?;
        self.call.progress.lock().findings.warnings = warnings;
        Ok(if needs_estimate { Reviewed::NeedsEstimate(approval) } else { Reviewed::Approved(approval) })
    }

    /// It ends at the first gate that rewrites, so that later ones judge only what that one made.
    pub(super) fn pass(self: &Arc<Self>, sql: Arc<str>) -> Result<Pass, Fault> {
        let analysed =
            analysis::analyse(&sql, self.dialect, &self.catalog, &|table| self.shows(table), &self.call.stop);
        let (analysis, parsed) = analysed.map_err(|cause| self.explain(cause))?;
        let subject = Arc::new(Subject { sql, analysis: Arc::new(analysis), structure: Default::default() });
        let (mut effects, mut needs_estimate) = (Effects::default(), false);
        let input = GateInput::new(self, &subject, None);
        for (name, check) in BUILT_IN {
            input.judge(name, check(&input), &mut effects)?;
        }
        for gate in &self.gates {
            let input = GateInput::new(self, &subject, gate.own_tier());
            match input.ask(gate.name(), || check(gate, &input))? {
                Answer::Verdicts(verdicts) => input.judge(gate.name(), verdicts, &mut effects)?,
                Answer::NeedsEstimate => needs_estimate = true,
            }
            if needs_estimate || effects.rewrite.is_some() {
                break;
            }
        }
        Ok(Pass { subject, parsed, effects, needs_estimate })
    }

    /// Whether the table at that place in the catalog is in scope.
    pub(super) fn shows(&self, table: usize) -> bool {
        self.visibility.as_ref().is_none_or(|visibility| visibility.access(table).is_some())
    }

    /// None if the engine has yet to be asked. It is asked only about queries.
    pub(super) fn estimate_of(&self, subject: &Subject) -> Option<Option<Estimate>> {
        match subject.analysis.kind {
            StatementKind::Query => self.estimates.get(&subject.sql).copied(),
            _ => Some(None),
        }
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

fn check(gate: &AddedGate, input: &GateInput<'_>) -> Result<Answer, BoxError> {
    let (answer, analysis) = (gate.check(input)?, input.analysis);
    if let Answer::Verdicts(verdicts) = &answer {
        let columns =
            (!analysis.has_unknown_outputs && analysis.unresolved.is_none()).then_some(analysis.outputs.len());
        for verdict in verdicts {
            check_sense(verdict, columns)?;
            verdict.row_filter.iter().try_for_each(|filter| input.check_row_filter(filter))?;
        }
    }
    Ok(answer)
}
