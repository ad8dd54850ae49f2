//! Metrics and traces.

use std::net::TcpListener;
use std::sync::Arc;

use axum::body::Bytes;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::trace::v1::Span;
use parking_lot::Mutex;
use prost::Message;
use serde_json::json;

use super::*;
use crate::support::admin::Operated;
use crate::support::server::{HttpServer, Process, Response, envelope, execute, request};

#[test]
fn labels_are_bounded_and_hold_nothing_that_a_caller_made_up() {
    let site = site("", "[telemetry]\norg_labels = 1");
    let host = Operated::start(&site);
    assert_eq!(["acme", "zenith"].map(|org| host.outcome(org)), ["ok", "ok"]);
    host.mcp.call("acme", execute("SELECT 1", "made_up"));
    host.mcp.call("acme", json!({"name": "made_up"}));
    site.configure("broken =");
    site.logged("cannot reload", 1);
    let metrics = host.metrics();
    for line in [
        r#"sqlcordon_calls_total{outcome="ok",limit=""} 2"#,
        r#"sqlcordon_tool_calls_total{tool="execute_sql",datasource="app",plan="free",org="acme",outcome="ok"} 1"#,
        r#"sqlcordon_tool_calls_total{tool="execute_sql",datasource="app",plan="free",org="(other)",outcome="ok"} 1"#,
        r#"sqlcordon_stage_duration_seconds_count{stage="queue"} 2"#,
        r#"sqlcordon_reloads_total{outcome="error"} 1"#,
        "sqlcordon_dropped_log_lines_total 0",
    ] {
        assert!(metrics.contains(line), "{line}\n{metrics}");
    }
    assert!(!metrics.contains("made_up") && !metrics.contains("zenith"));
}

fn traced(site: &Site, collector: &TcpListener) -> HttpServer {
    let mut serving = site.command(&["serve", "--http=127.0.0.1:0", "--log-format=json"]);
    serving.env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", collector.local_addr().unwrap()));
    serving.env("OTEL_BSP_SCHEDULE_DELAY", "10").stderr(std::fs::File::create(site.path("log")).unwrap());
    HttpServer { process: Process(serving.spawn().unwrap()), address: site.announced("serving MCP at") }
}

/// A stand-in for a collector, which reads what it gets with OpenTelemetry's own definitions.
fn collect(listener: TcpListener) -> Arc<Mutex<Vec<Span>>> {
    let spans = Arc::new(Mutex::new(Vec::new()));
    let kept = spans.clone();
    let take = async move |body: Bytes| {
        let resources = ExportTraceServiceRequest::decode(body).unwrap().resource_spans;
        kept.lock().extend(resources.into_iter().flat_map(|of| of.scope_spans).flat_map(|of| of.spans));
    };
    listener.set_nonblocking(true).unwrap();
    let routes = axum::Router::new().route("/v1/traces", axum::routing::post(take));
    tokio::spawn(axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), routes).into_future());
    spans
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_is_traced_under_its_callers_span_and_without_its_sql_unless_that_is_asked_for() {
    let parent = |digit: &str| format!("00-{}-{}-01", digit.repeat(32), digit.repeat(16));
    for has_sql in [false, true] {
        let site = site(
            "",
            &format!("[telemetry]\nsql_in_traces = {has_sql}\n[roles.default]\nscopes.app.tables.orders = '*'"),
        );
        let collector = TcpListener::bind("127.0.0.1:0").unwrap();
        let (host, spans) = (traced(&site, &collector), collect(collector));
        // The second has a parent in its message too.
        for (meta, digit) in [(json!({}), 0x11), (json!({"traceparent": parent("2")}), 0x22)] {
            let mut params = execute("SELECT 'private' FROM orders", "app");
            params["_meta"] = meta;
            let message = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
            let header = format!("traceparent: {}", parent("1"));
            let headers = [
                "Authorization: Bearer acme",
                "Content-Type: application/json",
                "Accept: application/json, text/event-stream",
                &header,
            ];
            Response::read(request(&host.address, "POST /mcp", &headers, &message.to_string()));

            let own = || Vec::from_iter(spans.lock().iter().filter(|span| span.trace_id == [digit; 16]).cloned());
            eventually("its last span arrives", || own().iter().any(|span| span.parent_span_id == [digit; 8]));
            let (mut stages, call) = (own(), own().pop().unwrap());
            stages.retain(|span| {
                span.parent_span_id == call.span_id && span.start_time_unix_nano >= call.start_time_unix_nano
            });
            // Only the first call has to read it.
            stages.retain(|span| span.name != "catalog");
            assert_eq!(call.name, "tools/call execute_sql");
            assert_eq!(Vec::from_iter(stages.iter().map(|span| &*span.name)), ["queue", "gates", "app"]);
            let all = format!("{:?}", own());
            assert!(
                all.contains("db.system.name")
                    && all.contains("gen_ai.tool.name")
                    && all.contains("private") == has_sql
            );
        }
    }
}

#[test]
fn a_collector_that_never_answers_holds_up_neither_calls_nor_the_exit() {
    let (site, silent) = (site("", ""), TcpListener::bind("127.0.0.1:0").unwrap());
    let mut host = traced(&site, &silent);
    // These make more spans than the queue holds.
    for _ in 0..900 {
        assert_eq!(envelope(&host.call("acme", execute("SELECT 1", "app")))["status"], "ok");
    }
    signal(host.process.0.id(), "TERM");
    assert_eq!(host.process.exit_code(), Some(0));
}
