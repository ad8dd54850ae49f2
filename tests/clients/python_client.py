"""Drives sqlcordon with the official MCP client, which checks each result against its tool's output schema.

Usage: python_client.py BINARY FOLDER URL, where FOLDER holds the config of `two_tenants`.
"""

import asyncio
import sys

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


async def exercise(client):
    tools = (await client.list_tools()).tools
    assert [tool.name for tool in tools] == ["execute_sql", "describe_schema", "list_datasources"]
    assert "at most 5 rows" in tools[0].description

    listing = (await client.call_tool("list_datasources")).structured_content
    assert [source["name"] for source in listing["data"]["datasources"]] == ["incident", "shop"]
    schema = (await client.call_tool("describe_schema", {"datasource": "shop"})).structured_content
    assert schema["data"]["tables"][0]["name"] == "customers"
    refused = await client.call_tool("execute_sql", {"datasource": "shop", "sql": "DROP TABLE orders"})
    assert refused.is_error and refused.structured_content["refusal"]["kind"] == "permission"

    is_running = asyncio.Event()

    async def on_progress(*_):
        is_running.set()

    incident = {"datasource": "incident", "sql": "SELECT MIN(day), MAX(day), COUNT(*) FROM margins"}
    runaway = asyncio.create_task(client.call_tool("execute_sql", incident, progress_callback=on_progress))
    await is_running.wait()
    rows = await client.call_tool("execute_sql", {"datasource": "shop", "sql": "SELECT id, NULL, x'00' FROM orders"})
    assert rows.structured_content["data"]["row_count"] == 5 and not runaway.done()
    runaway.cancel()
    await asyncio.wait([runaway])


async def main(binary, folder, url):
    arguments = ["serve", "--config", f"{folder}/sqlcordon.toml", "--org", "acme"]
    for mode in ["legacy", "auto"]:
        server = StdioServerParameters(command=binary, args=arguments, env={"XDG_STATE_HOME": folder})
        async with Client(server, mode=mode) as client:
            await exercise(client)
        print("stdio", mode)
    for mode in ["legacy", "auto"]:
        async with (
            httpx2.AsyncClient(headers={"Authorization": "Bearer acme"}, trust_env=False) as http,
            Client(streamable_http_client(url, http_client=http), mode=mode) as client,
        ):
            await exercise(client)
        print("http", mode)


asyncio.run(asyncio.wait_for(main(*sys.argv[1:]), timeout=120))
