// These run against the installed packages: see scripts/test-packages.

import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { globSync, readlinkSync } from "node:fs";
import process from "node:process";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";

import { ConfigError, connect, Crashed, Refused } from "sqlcordon";

const ROOT = process.env.TEST_ROOT;
const SHOP = `${ROOT}/fixtures/shop.sqlite`;
const ENDLESS = "WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c) SELECT count(*) FROM c";
const PATIENT = { limits: { timeout: 600 } };
const ON_LINUX = { skip: process.platform !== "linux" && "running work is found through /proc", timeout: 60_000 };

/** A process that has the shop open, and so runs a query on it. */
function worker() {
  const isShop = (descriptor) => {
    try {
      return readlinkSync(descriptor) === SHOP;
    } catch {
      return false;
    }
  };
  return Number(globSync("/proc/[0-9]*/fd/*").find(isShop)?.split("/")[2] ?? 0);
}

async function eventually(happened) {
  for (;;) {
    const outcome = happened();
    if (outcome) return outcome;
    await setTimeout(20);
  }
}

test("values are JavaScript's own, in any time zone", async () => {
  process.env.TZ = "Asia/Tokyo";
  const db = await connect(`${ROOT}/examples/exports?isolation=wasm`);
  const sql = `SELECT 7, ?::BIGINT, ?::HUGEINT, 19.90, 'inf'::DOUBLE, ?, ?, DATE '2024-02-29', TIMESTAMP '2024-02-29 10:00:00',
    ?::TIMESTAMPTZ, {'__proto__': [1], '$int': 'x'}`;
  const [big, bytes, text, instant] = [2n ** 53n + 1n, Buffer.of(0, 255), "é\u2028\n😀", new Date("2024-02-29T10:00Z")];
  const { rows } = await db.query(sql, [big, 2n ** 100n, bytes, text, instant]);
  const struct = JSON.parse('{"__proto__": [1], "$int": "x"}');
  const day = new Date("2024-02-29T00:00Z");
  assert.deepEqual(rows, [[7, big, 2n ** 100n, "19.90", Infinity, bytes, text, day, instant, instant, struct]]);
  assert.deepEqual((await db.query("SELECT ?, ?", [2 ** 60, 1e19])).rows, [[2 ** 60, 1e19]]);
  for (const param of [NaN, undefined, () => 1]) await assert.rejects(db.query("SELECT ?", [param]), TypeError);
  await db.close();
});

test("calls run at once, as whoever the embedder says", async () => {
  const db = await connect({ config: `${ROOT}/examples/tenants.toml` });
  const count = (tenant_id) => db.query("SELECT count(*) AS n FROM customers", [], { attributes: { tenant_id } });
  const results = await Promise.all([1, 2n, 3, 4].map(count));
  assert.deepEqual(results.flatMap((result) => result.toObjects()), [{ n: 3 }, { n: 2 }, { n: 1 }, { n: 0 }]);
  assert.equal((await db.query("SELECT id FROM orders", [], { org: "acme", maxRows: 1 })).truncated, true);
  assert.equal((await db.schema({ org: "acme", tables: ["items"] })).tables[0].name, "items");
  await assert.rejects(db.check("DROP TABLE orders"), { name: "Refused", kind: "permission", retryable: false });
  await assert.rejects(db.query(ENDLESS, [], { org: "acme", timeoutMs: 50 }), { limit: "timeout" });
  await assert.rejects(db.query("SELECT 1", [], { orgs: "acme" }), { kind: "invalid_request" });
  await db.close();
  await assert.rejects(db.query("SELECT 1"), /closed/);
  await assert.rejects(connect({ config: "absent.toml" }), ConfigError);
});

test("an abort stops the work, and a crash costs the running call only", ON_LINUX, async () => {
  const [db, controller] = [await connect(SHOP, PATIENT), new globalThis.AbortController()];
  const aborted = db.query(ENDLESS, [], { signal: controller.signal });
  await eventually(worker);
  controller.abort();
  await assert.rejects(aborted, { name: "AbortError" });
  await eventually(() => !worker());

  const killed = db.query(ENDLESS);
  process.kill(await eventually(worker), "SIGKILL");
  await assert.rejects(killed, (error) => error instanceof Crashed && error instanceof Refused);
  assert.deepEqual((await db.query("SELECT 1")).rows, [[1]]);
  await db.close();
});

test("the child does not outlive its parent, or keep it running", ON_LINUX, async () => {
  const program = (sql) => [
    "--input-type=module",
    "--eval",
    `import { connect } from "sqlcordon"; await (await connect("${SHOP}", ${JSON.stringify(PATIENT)})).query("${sql}")`,
  ];
  execFileSync(process.execPath, program("SELECT 1"));
  for (const signal of ["SIGINT", "SIGKILL"]) {
    const parent = spawn(process.execPath, program(ENDLESS));
    await eventually(worker);
    parent.kill(signal);
    await once(parent, "close");
    assert.equal(worker(), 0);
  }
});

test("the command passes on input, output and status", () => {
  const run = (input) =>
    spawnSync("node_modules/.bin/sqlcordon", ["query", SHOP, "--format=csv"], { input, encoding: "utf8" });
  assert.equal(run("SELECT 1 AS n").stdout, "n\n1\n");
  assert.equal(run("DROP TABLE orders").status, 1);
});
