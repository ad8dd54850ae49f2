//! A house rule in native code, and an audit trail that goes to standard output.
//!
//! From the project's folder: `cargo run --example own_gate_and_sink`.

use std::io::{self, Write};

use sqlcordon::{
    Audit, AuditRecord, AuditSink, BoxError, Class, Cordon, Datasource, Gate, GateInput, Request, Tier, Verdict,
};

struct FilterOrders;

impl Gate for FilterOrders {
    fn name(&self) -> &str {
        "filter-orders"
    }

    fn check(&self, input: &GateInput<'_>) -> Result<Vec<Verdict>, BoxError> {
        let is_read_whole = input.analysis.tables.iter().any(|table| table.name == "orders" && !table.is_filtered);
        let verdict = Verdict::new(Class::Governance, "unfiltered", "orders is read whole", "Add a WHERE.");
        Ok(is_read_whole.then_some(verdict).into_iter().collect())
    }
}

struct Printer;

impl AuditSink for Printer {
    fn write(&self, records: &[AuditRecord]) -> Result<(), BoxError> {
        for record in records {
            writeln!(io::stdout(), "{}: {:?}", record.outcome, record.sql.as_deref().unwrap_or_default())?;
        }
        Ok(())
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let cordon = Cordon::builder()
        .datasource(Datasource::sqlite("shop", "fixtures/shop.sqlite"))
        .gate(FilterOrders)
        .tier(Tier::Enforce)
        .audit(Audit::sink(Printer))
        .build()?;
    for sql in ["SELECT * FROM orders", "SELECT * FROM orders WHERE id = 1"] {
        _ = cordon.query(Request::new(sql)).await;
    }
    // This waits for the sink to have every record.
    cordon.shutdown().await;
    Ok(())
}
