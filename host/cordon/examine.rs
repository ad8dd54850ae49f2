//! What `doctor` finds out about a datasource, as one organisation has it.

use super::context::Context;
use super::named_tools::first_missing_name;
use super::recorder::Outcome;
use super::work::Work;
use crate::call::Fault;
use crate::config::OPERATOR;
use crate::confine::{Probe, has_proven_barrier};
use crate::envelope::RefusalKind;
use crate::threads::WORKERS;

const UNPROVEN_BARRIER: &str = "on this engine it is not proven that an error cannot tell about rows that a filter \
    hides; use the server's own row security too, or a database for each tenant";

const NO_TABLE: &str = "the step \"rights\" failed: the account can read no table. Check the database's name, and grant \
    SELECT, on PostgreSQL with USAGE on the schema";

/// For the operator's eyes only: these name hidden tables.
#[derive(Default)]
pub(crate) struct Report {
    /// What makes calls fail.
    pub(crate) problems: Vec<String>,
    pub(crate) warnings: Vec<String>,
}

pub(super) struct Examine;

impl Work for Examine {
    type Output = Report;
    const TOOL: &str = "doctor";
    const IS_DIAGNOSTIC: bool = true;

    async fn run(&self, context: &Context) -> Outcome<Report> {
        let mut report = Report::default();
        let outcome = report.fill(context).await;
        report.note(outcome)?;
        Ok(report.into())
    }
}

impl Report {
    async fn fill(&mut self, context: &Context) -> Result<(), Fault> {
        let Context { datasource, call, .. } = context;
        // The operator has no attributes, and its calls can still get them from an embedder.
        let attributes = Some(&call.caller.attributes).filter(|_| *call.caller.org != *OPERATOR);
        attributes.map(|attributes| datasource.settings.session.filled_with(attributes)).transpose()?;

        let (catalog, dialect) = (context.catalog().await?, datasource.engine.dialect());
        self.warnings.extend(datasource.engine.concerns(call).await?.into_iter().map(str::to_owned));
        let has_no_table = catalog.whole.tables.iter().all(|table| table.is_internal);
        self.warnings.extend((has_no_table && datasource.isolation().is_none()).then(|| NO_TABLE.to_owned()));
        let matches_nothing =
            |name: &&String| catalog.whole.find(name).is_none() && catalog.whole.find_column(name).is_none();
        let unmatched = datasource.settings.descriptions.keys().filter(matches_nothing);
        self.warnings.extend(unmatched.map(|name| format!("the description of {name} matches no table or column")));
        let (deployment, name, whole) =
            (context.grant.deployment.clone(), datasource.name.clone(), catalog.whole.clone());
        let checking = WORKERS.run(move || {
            let tools = deployment.tools.iter().filter(|(_, tool)| *tool.datasource == *name);
            let problem = |(name, tool)| Some(format!("tool {name}: {}", first_missing_name(tool, dialect, &whole)?));
            tools.filter_map(problem).collect::<Vec<_>>()
        });
        self.problems.extend(checking.await);
        let Some(visibility) = catalog.visibility else { return Ok(()) };
        self.problems.extend_from_slice(visibility.problems());
        self.warnings
            .extend((visibility.filters_rows && !has_proven_barrier(dialect)).then(|| UNPROVEN_BARRIER.to_owned()));
        for probe in Probe::all(&visibility, dialect, attributes) {
            let outcome = async { context.compile_filter(&probe?, None).await };
            self.note(outcome.await)?;
        }
        Ok(())
    }

    /// Keeps a fault of the settings, and passes any other on.
    fn note(&mut self, outcome: Result<(), Fault>) -> Result<(), Fault> {
        match outcome {
            Err(Fault { refusal, raw: Some(problem), .. }) if refusal.kind == RefusalKind::GateError => {
                self.problems.push(problem.into());
                Ok(())
            }
            other => other,
        }
    }
}
