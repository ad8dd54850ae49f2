//! Describes a datasource's tables, as far as the caller may see them.

use super::context::{Context, ScopedCatalog};
use super::recorder::Outcome;
use super::work::Work;
use crate::config::Tool;
use crate::gates::{AddedGate, WasmGate};
use crate::schema::{self, Details, Schema, SchemaFilter, TableInfo};
use crate::threads::WORKERS;

/// More than fit into an overview.
const MOST_TABLES_WITH_DETAILS: usize = 500;

pub(super) struct Describe(pub(super) SchemaFilter);

impl Work for Describe {
    type Output = Schema;
    const TOOL: &str = Tool::DESCRIBE_SCHEMA;

    async fn run(&self, context: &Context) -> Outcome<Schema> {
        let (catalog, filter, datasource) = (context.catalog().await?, self.0.clone(), context.datasource.clone());
        let shared = catalog.clone();
        let choosing =
            WORKERS.run(move || schema::choose(shared.visible(), &filter, &datasource.settings.descriptions));
        let mut tables = choosing.await?;
        // A warning about a file can quote any of its rows.
        for info in tables.iter_mut().filter(|_| context.gate_may_filter()) {
            info.warnings.clear();
            info.columns.iter_mut().for_each(|column| column.warnings.clear());
        }
        let detailed = tables.len().min(MOST_TABLES_WITH_DETAILS);
        context.add_details(&catalog, &mut tables[..detailed]).await;
        if self.0.samples {
            context.add_samples(&catalog, &mut tables).await?;
        }
        let (filter, datasource, call) = (self.0.clone(), context.datasource.clone(), context.call.clone());
        let fitting = WORKERS
            .run(move || schema::fit(&datasource.name, datasource.engine.dialect(), &tables, &filter, &call.limits));
        Ok(fitting.await.into())
    }
}

impl Context {
    /// Which rows a gate will hide is not known before it sees a statement.
    fn gate_may_filter(&self) -> bool {
        self.added_gates().filter_map(AddedGate::plugin).any(WasmGate::may_filter_rows)
    }

    pub(super) async fn add_details(
        &self,
        ScopedCatalog { whole, visibility }: &ScopedCatalog,
        tables: &mut [TableInfo],
    ) {
        let details = Details::new(self.datasource.engine.details(&self.call, tables).await);
        let gate_may_filter = self.gate_may_filter();
        for info in tables {
            let Some(index) = whole.place_of_described(info) else { continue };
            // The server's own row security may go by the session.
            let shows_all_rows = self.call.session.is_empty()
                && !gate_may_filter
                && visibility
                    .iter()
                    .all(|visibility| visibility.access(index).is_some_and(|access| access.filters.is_empty()));
            let may_show = |text: &str| visibility.iter().all(|visibility| visibility.shows_expression(index, text));
            details.add_to(info, &whole.tables[index], shows_all_rows, may_show);
        }
    }
}
