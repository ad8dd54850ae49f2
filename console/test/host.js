// A real sqlcordon on free loopback ports, with all its files in a temporary folder.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createHash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { copyFile, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";

export const RUNAWAY = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n";

const config = (token) => `
[store]
url = "store.sqlite"

[admin]
tokens = ["sha256:${createHash("sha256").update(token).digest("hex")}"]

[datasources.app]
url = "tenants.sqlite"
scope.rows = { customers = "tenant_id = {tenant_id}", orders = "tenant_id = {tenant_id}" }

[plans.free]
datasources = ["app"]
limits = { timeout = "60s", max_concurrent = 1 }
quota = { per = "month", calls = 5000 }

[roles.support]
scopes.app.tables = { customers = ["id", "name"] }

[orgs.from-file]
datasources = ["app"]
`;

export class Host {
  token = randomUUID();

  async start() {
    this.folder = await mkdtemp(join(tmpdir(), "sqlcordon-console-"));
    await copyFile(new URL("../../fixtures/tenants.sqlite", import.meta.url), join(this.folder, "tenants.sqlite"));
    await writeFile(join(this.folder, "sqlcordon.toml"), config(this.token));
    const flags = ["--config", "sqlcordon.toml", "--http", "127.0.0.1:0", "--admin", "127.0.0.1:0"];
    const env = { ...process.env, XDG_STATE_HOME: this.folder, SQLCORDON_LOG: "info" };
    this.process = spawn(process.env.CONSOLE_BINARY, ["serve", ...flags], { cwd: this.folder, env, stdio: ["ignore", "ignore", "pipe"] });
    this.ended = once(this.process, "close");
    await this.#readAddresses();
  }

  #readAddresses() {
    let log = "";
    return new Promise((resolve, reject) => {
      this.ended.then(() => reject(new Error(`sqlcordon ended:\n${log}`)), reject);
      createInterface(this.process.stderr).on("line", (line) => {
        log += `${line}\n`;
        const [address] = /http:\/\/127\.0\.0\.1:\d+(\/mcp)?/.exec(line) ?? [];
        if (address) this[address.endsWith("/mcp") ? "mcp" : "origin"] ??= address;
        if (this.mcp && this.origin) resolve();
      });
    });
  }

  async stop() {
    this.process.kill("SIGKILL");
    await this.ended;
    await rm(this.folder, { recursive: true });
  }

  /** The body of the admin API's answer, as text. A `body` that is text is sent as it is. */
  async send(method, path, body) {
    const headers = { Authorization: `Bearer ${this.token}` };
    const response = await fetch(`${this.origin}/api/${path}`, { method, headers, body: typeof body === "object" ? JSON.stringify(body) : body });
    const text = await response.text();
    assert.ok(response.ok, text);
    return text;
  }

  async get(path) {
    return JSON.parse(await this.send("GET", path));
  }

  /** Creates an organisation, and gives a token of it. */
  async addTenant(name, token = {}) {
    const path = `orgs/${encodeURIComponent(name)}`;
    await this.send("PUT", path, { plan: "free", attributes: { tenant_id: 1 } });
    return JSON.parse(await this.send("POST", `${path}/tokens`, token)).token;
  }

  /** Calls as a tenant's agent does. It gives the Envelope, or the status of an HTTP error. */
  async query(token, sql) {
    const response = await fetch(this.mcp, {
      method: "POST",
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json", Accept: "application/json, text/event-stream" },
      body: JSON.stringify({ jsonrpc: "2.0", id: randomUUID(), method: "tools/call", params: { name: "execute_sql", arguments: { sql } } }),
    });
    const text = await response.text();
    return response.ok ? JSON.parse(text).result.structuredContent : response.status;
  }

  /** Makes these calls, and returns once the trail has them all. */
  async record(token, statements) {
    let last;
    for (const sql of statements) last = await this.query(token, sql);
    await this.until(`audit?id=${last.audit_id}`, ({ audit }) => audit.length === 1);
  }

  async until(path, isSo) {
    const deadline = Date.now() + 20_000;
    while (!isSo(await this.get(path))) {
      assert.ok(Date.now() < deadline, `${path} never gave what was expected`);
      await setTimeout(10);
    }
  }
}
