//! An rmcp server of one's own, whose SQL really stops when the client cancels.
//!
//! From the project's folder, `cargo run --example own_mcp_server` serves on standard input and output.

use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig, Tool, object,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::json;
use sqlcordon::{Cordon, Datasource, Request};

struct Reports {
    cordon: Cordon,
}

impl ServerHandler for Reports {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(
        &self,
        _page: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let input = json!({"type": "object", "required": ["sql"], "properties": {"sql": {"type": "string"}}});
        Ok(ListToolsResult::with_all_items(vec![Tool::new("report", "Runs SQL on the shop", Arc::new(object(input)))]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = request.arguments.as_ref().filter(|_| request.name == "report");
        let sql = arguments.and_then(|arguments| arguments.get("sql")?.as_str());
        let sql = sql.ok_or_else(|| ErrorData::invalid_params("the one tool is report, which takes sql", None))?;

        // On a cancel, rmcp only fires this token. Dropping the query's future is what stops the work.
        let envelope = context.ct.run_until_cancelled(self.cordon.query(Request::new(sql))).await;
        let envelope = envelope.ok_or_else(|| ErrorData::internal_error("cancelled", None))?;

        let result =
            if envelope.refusal.is_some() { CallToolResult::structured_error } else { CallToolResult::structured };
        Ok(result(json!(envelope)).into())
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let cordon = Cordon::builder().datasource(Datasource::sqlite("shop", "fixtures/shop.sqlite")).build()?;
    let server = Reports { cordon: cordon.clone() }.serve(rmcp::transport::io::stdio()).await?;
    server.waiting().await?;
    cordon.shutdown().await;
    Ok(())
}
