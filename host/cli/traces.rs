//! OpenTelemetry traces over OTLP.
//!
//! A call's spans are made when it ends, from the times that it has noted. A thread of the SDK's sends them, and they
//! are dropped when its queue is full, so a collector can never hold up a call.

use std::collections::HashMap;
use std::env;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context as _, Result};
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{Span, SpanKind, Status, TraceContextExt, Tracer, TracerProvider};
use opentelemetry::{Context, KeyValue};
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};

use crate::audit::AuditRecord;
use crate::call::{Stage, Timed};
use crate::caller::{Surface, TraceParent};
use crate::cordon::{Deployment, Facts, Observer};
use crate::dialect::Dialect;
use crate::text::cut;

const TIME_FOR_LAST_SPANS: Duration = Duration::from_secs(2);
/// The queue holds 2,048 spans.
const LONGEST_SQL: usize = 8192;
const METHOD: &str = "tools/call";

/// Dropping it sends what is left.
pub(super) struct Traces(SdkTracerProvider);

impl Traces {
    /// None unless a collector is named.
    pub(super) fn from_environment() -> Result<Option<Self>> {
        let variable =
            |name: &str| env::var(name).ok().filter(|value| !value.is_empty()).map(|value| value.to_lowercase());
        let of_otlp = |name: &str| {
            variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}")).or(variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
        };
        let is_off = variable("OTEL_SDK_DISABLED").is_some_and(|value| value == "true")
            || variable("OTEL_TRACES_EXPORTER").is_some_and(|names| !names.contains("otlp"));
        if is_off || of_otlp("ENDPOINT").is_none() {
            return Ok(None);
        }
        // A cluster may set this for all of its programs, so it must not stop the host.
        if of_otlp("PROTOCOL").is_some_and(|protocol| protocol != "http/protobuf") {
            tracing::warn!(
                "no traces are sent: OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf, whose usual port is 4318"
            );
            return Ok(None);
        }
        let exporter =
            SpanExporter::builder().with_http().build().context("cannot use the OTEL_EXPORTER_OTLP variables")?;
        let mut resource =
            Resource::builder().with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
        let is_named = variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|list| list.contains("service.name="));
        if !is_named && variable("OTEL_SERVICE_NAME").is_none() {
            resource = resource.with_service_name("sqlcordon");
        }
        Ok(Some(Self(
            SdkTracerProvider::builder().with_resource(resource.build()).with_batch_exporter(exporter).build(),
        )))
    }

    pub(super) fn observer(&self) -> Observer {
        let tracer = self.0.tracer("sqlcordon");
        Arc::new(move |record, facts, deployment| trace(&tracer, record, facts, deployment))
    }
}

impl Drop for Traces {
    fn drop(&mut self) {
        _ = self.0.shutdown_with_timeout(TIME_FOR_LAST_SPANS);
    }
}

fn trace(tracer: &SdkTracer, record: &AuditRecord, facts: &Facts, deployment: &Deployment) {
    let (now, clock) = (Instant::now(), SystemTime::now());
    let time_of = |instant: Instant| clock - now.saturating_duration_since(instant);
    let (tool, is_mcp) = (deployment.known_tool(&record.tool), record.surface != Surface::Admin.name());
    let name = if is_mcp { format!("{METHOD} {tool}") } else { format!("admin {tool}") };
    let parent = facts.trace.as_deref().map(context_of).unwrap_or_default();
    let builder = tracer
        .span_builder(name.trim_end().to_owned())
        .with_kind(SpanKind::Server)
        .with_start_time(time_of(facts.began));
    let mut span = builder.start_with_context(tracer, &parent);
    if !span.is_recording() {
        return;
    }
    span.set_attributes(attributes_of_call(record, tool, is_mcp));
    // A reason can quote the SQL, so only its kind is given.
    if record.outcome != "ok" {
        span.set_attribute(KeyValue::new("error.type", record.outcome.clone()));
        span.set_status(Status::error(record.outcome.clone()));
    }
    let call = parent.with_span(span);
    for &Timed { stage, began, ended } in &facts.stages {
        let builder = match (stage, facts.engine, &record.datasource) {
            (Stage::Engine, Some(engine), Some(datasource)) => tracer
                .span_builder(datasource.clone())
                .with_kind(SpanKind::Client)
                .with_attributes(attributes_of_query(record, engine, deployment.telemetry.sql_in_traces)),
            _ => tracer.span_builder(stage.name()),
        };
        let mut span = builder.with_start_time(time_of(began)).start_with_context(tracer, &call);
        span.set_attribute(KeyValue::new("sqlcordon.stage", stage.name()));
        span.end_with_timestamp(time_of(ended.unwrap_or(now)));
    }
    call.span().end_with_timestamp(clock);
}

fn context_of(TraceParent { parent, state }: &TraceParent) -> Context {
    let fields = [("traceparent", Some(parent)), ("tracestate", state.as_ref())];
    let fields: HashMap<String, String> =
        fields.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?.clone()))).collect();
    TraceContextPropagator::new().extract_with_context(&Context::new(), &fields)
}

/// <https://opentelemetry.io/docs/specs/semconv/gen-ai/mcp/>
fn attributes_of_call(record: &AuditRecord, tool: &str, is_mcp: bool) -> Vec<KeyValue> {
    let transport = if record.surface == Surface::McpStdio.name() { "pipe" } else { "tcp" };
    let texts = [
        ("mcp.method.name", is_mcp.then_some(METHOD)),
        ("gen_ai.operation.name", is_mcp.then_some("execute_tool")),
        ("gen_ai.tool.name", is_mcp.then_some(tool)),
        ("network.transport", Some(transport)),
        ("sqlcordon.audit_id", Some(&record.audit_id)),
        ("sqlcordon.org", Some(&record.org)),
        ("sqlcordon.limit", record.limit.as_deref()),
    ];
    let fuel = record.fuel.map(|fuel| KeyValue::new("sqlcordon.fuel", fuel.cast_signed()));
    texts.into_iter().filter_map(|(name, text)| Some(KeyValue::new(name, text?.to_owned()))).chain(fuel).collect()
}

/// <https://opentelemetry.io/docs/specs/semconv/database/database-spans/>
fn attributes_of_query(record: &AuditRecord, engine: Dialect, has_sql: bool) -> impl Iterator<Item = KeyValue> {
    let system = match engine {
        Dialect::Postgres => "postgresql",
        Dialect::Sqlserver => "microsoft.sql_server",
        other => other.as_str(),
    };
    let sql = record
        .sql
        .as_deref()
        .filter(|_| has_sql)
        .map(|sql| KeyValue::new("db.query.text", cut(sql, LONGEST_SQL).to_owned()));
    let rows = record.row_count.map(|rows| KeyValue::new("db.response.returned_rows", rows.cast_signed()));
    [KeyValue::new("db.system.name", system)].into_iter().chain(sql).chain(rows)
}
