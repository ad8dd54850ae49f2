"""An endpoint where tenants send their own SQL, and a row filter keeps each to its rows.

From the project's folder: uvicorn --app-dir examples/python web_endpoint:app
Then: curl localhost:8000/query -H 'X-Api-Key: demo-1' -d 'SELECT name FROM customers'
"""

import json

import sqlcordon
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

# A stand-in for your own login. The config gives each organisation its tenant_id.
ORGS = {"demo-1": "acme", "demo-2": "zenith"}

db = sqlcordon.aconnect(config="examples/tenants.toml")


async def query(request: Request) -> Response:
    org = ORGS.get(request.headers.get("X-Api-Key", ""))
    if org is None:
        return JSONResponse({"error": "unknown key"}, 401)
    try:
        result = await db.query((await request.body()).decode(), org=org, timeout=5, tags={"route": "/query"})
    except sqlcordon.Refused as refusal:
        return JSONResponse({"error": refusal.reason, "hint": refusal.remediation}, 400)
    body = {"columns": result.columns, "rows": result.rows, "truncated": result.truncated}
    return Response(json.dumps(body, default=str), media_type="application/json")


app = Starlette(routes=[Route("/query", query, methods=["POST"])])
