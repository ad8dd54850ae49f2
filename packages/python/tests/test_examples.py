"""The programs in examples/python and examples/node."""

import asyncio
import os
import runpy
import sys

import pytest
from conftest import ENDLESS, ROOT, audit, eventually, workers
from mcp import Client, StdioServerParameters
from starlette.testclient import TestClient


@pytest.mark.skipif(sys.platform != "linux", reason="running work is found through /proc")
@pytest.mark.parametrize("language", ["python", "node"])
def test_a_cancel_stops_the_work_inside_an_mcp_server(language):
    command, program = {
        "python": (sys.executable, f"{ROOT}/examples/python/mcp_server.py"),
        "node": ("node", os.environ["TEST_NODE_EXAMPLE"]),
    }[language]

    async def main():
        async with Client(StdioServerParameters(command=command, args=[program], cwd=ROOT, env=dict(os.environ))) as client:
            runaway = asyncio.create_task(client.call_tool("report", {"sql": ENDLESS}))
            await asyncio.to_thread(eventually, workers)
            runaway.cancel()
            await asyncio.to_thread(eventually, lambda: audit("--outcome=cancelled") and not workers())
            assert "12" in (await client.call_tool("report", {"sql": "SELECT count(*) FROM customers"})).content[0].text
            refused = await client.call_tool("report", {"sql": "DROP TABLE orders"})
            assert refused.is_error and "read-only" in refused.content[0].text

    asyncio.run(main())


def test_the_web_endpoint_gives_each_tenant_its_own_rows(monkeypatch):
    monkeypatch.chdir(ROOT)
    with TestClient(runpy.run_path("examples/python/web_endpoint.py")["app"]) as client:

        def post(key, sql):
            return client.post("/query", content=sql, headers={"X-Api-Key": key})

        assert post("demo-2", "SELECT name FROM customers").json()["rows"] == [["Birch"], ["Damson"]]
        assert post("demo-1", "SELECT count(*) FROM orders WHERE tenant_id = 2").json()["rows"] == [[0]]
        assert [post(key, "DELETE FROM orders").status_code for key in ("demo-1", "other")] == [400, 401]
