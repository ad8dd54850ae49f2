"""Hard cancellation inside an MCP server that is written with the official SDK.

From the project's folder: python examples/python/mcp_server.py
"""

import sqlcordon
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

db = sqlcordon.aconnect("fixtures/shop.sqlite")
server = MCPServer("shop")


@server.tool()
async def report(sql: str) -> str:
    """Runs one SELECT on the shop's SQLite database."""
    # When the client cancels, the SDK cancels this task, and that stops the query.
    try:
        result = await db.query(sql, timeout=20, max_rows=100)
    except sqlcordon.Refused as refusal:
        raise ToolError(str(refusal)) from None
    return str([result.columns, *result.rows])


server.run()
