// Hard cancellation inside an MCP server that is written with the official SDK.
//
// From the project's folder, with Node.js 22.18 or later: node examples/node/mcp-server.ts

import { inspect } from "node:util";

import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { connect } from "sqlcordon";
import { z } from "zod";

const db = await connect("fixtures/shop.sqlite");

serveStdio(() => {
  const server = new McpServer({ name: "shop", version: "1" });
  server.registerTool(
    "report",
    { description: "Runs one SELECT on the shop's SQLite database.", inputSchema: z.object({ sql: z.string() }) },
    async ({ sql }, { mcpReq }) => {
      // When the client cancels, the SDK aborts this signal, and that stops the query. A refusal is thrown, and
      // reaches the agent as the tool's error.
      const { columns, rows } = await db.query(sql, [], { timeoutMs: 20_000, maxRows: 100, signal: mcpReq.signal });
      return { content: [{ type: "text", text: inspect([columns, ...rows], { maxArrayLength: null }) }] };
    },
  );
  return server;
});
