import assert from "node:assert/strict";
import { button, field, host, pageTest, region, see, seeRows } from "./browser.js";

pageTest("an organisation is created, and its token works until it is revoked", { statuses: [400, 404] }, async (page, open) => {
  await open("/tenants");
  await button(page, "New organisation").click();
  await field(page, "Name").fill("acme");
  await field(page, "Plan").selectOption("free");
  await field(page, "Attributes").fill('{"tenant_id": 1}');
  await page.getByText("Settings that replace the plan's").click();
  await field(page, "Limits").fill('{"timeout": "soon"}');
  await button(page, "Create").click();
  await see(page.getByRole("alert"), "limits.timeout");
  await field(page, "Limits").and(page.locator("[aria-invalid]")).fill("");
  await button(page, "Create").click();

  await button(page, "Issue a token…").click();
  await field(page, "Name").fill("agent");
  await button(page, "Issue").click();
  const token = await region(page, "Token").locator("pre").textContent();
  await button(page, "Done").click();
  await see(region(page, "Tokens"), "agent");
  assert.ok(!(await page.content()).includes(token));
  assert.equal((await host.query(token, "SELECT name FROM customers")).data.row_count, 3);

  await button(page, "Revoke…").click();
  await button(page, "Revoke").click();
  await see(page, "No tokens");
  assert.equal(await host.query(token, "SELECT 1"), 401);
});

pageTest("creating does not replace an organisation of that name", {}, async (page, open) => {
  await host.addTenant("taken");
  await open("/tenants");
  await button(page, "New organisation").click();
  await field(page, "Name").fill("taken");
  await button(page, "Create").click();
  await see(page, "exists already");
  assert.equal((await host.get("orgs/taken")).plan, "free");
});

pageTest("suspending and editing keep what was changed meanwhile, and every digit of an id", {}, async (page, open) => {
  const token = await host.addTenant("paused");
  await open("/tenants?org=paused");
  await button(page, "Suspend…").click();
  await host.send("PUT", "orgs/paused", '{"plan": "free", "attributes": {"tenant_id": 9007199254740993}}');
  await button(page, "Suspend").click();
  await see(page, "tenant_id = 9007199254740993");
  assert.equal((await host.query(token, "SELECT 1")).refusal.kind, "suspended");
  await button(page, "Resume…").click();
  await button(page, "Resume").click();
  await button(page, "Suspend…").waitFor();
  assert.equal((await host.query(token, "SELECT 1")).status, "ok");

  await button(page, "Edit…").click();
  await page.getByText("Settings that replace the plan's").click();
  await field(page, "Calls").fill("70");
  await host.send("PUT", "orgs/paused", '{"plan": "free", "rate": "9/s", "attributes": {"tenant_id": 9007199254740995}}');
  await button(page, "Save").click();
  await see(page.getByRole("meter", { name: "Calls" }), "of 70");
  await see(page, "9/s");
  assert.match(await host.send("GET", "orgs/paused"), /"tenant_id":9007199254740995\b/);
});

pageTest("the list is searched and paged, and the config file's organisations are read-only", {}, async (page, open) => {
  for (let index = 0; index < 52; index++) await host.send("PUT", `orgs/shop-${index}`, {});
  await open("/tenants?search=shop-");
  await seeRows(page, 50);
  await button(page, "Next").click();
  await seeRows(page, 2);
  await field(page, "Find").fill("file");
  await page.getByRole("link", { name: "from-file" }).click();
  await see(page, "read-only here");
  assert.equal(await page.getByRole("main").getByRole("button").count(), 0);
});

pageTest("Try it as shows a caller's schema, rows and refusals, and the SQL that ran", { statuses: [400, 404] }, async (page, open) => {
  await host.addTenant("tried");
  await open("/try?org=tried");
  const schema = region(page, "Schema");
  await see(schema, "orders");
  await field(page, "Role").selectOption("support");
  await schema.getByText("orders", { exact: true }).waitFor({ state: "detached" });
  await schema.getByText("customers").click();
  await button(page, "Query this table").click();
  await field(page, "SQL").press("Control+Enter");
  await seeRows(region(page, "Result"), 3);
  await see(region(page, "Result"), "Alder");
  await see(region(page, "SQL that ran"), /tenant_id = +1/);

  await field(page, "SQL").fill("SELECT total FROM orders");
  await button(page, "Run").click();
  await see(region(page, "Result"), "Refused: table_out_of_scope");
  await region(page, "Verdicts").locator(".verdict").waitFor();
  assert.equal((await host.get("orgs/tried")).used.month.calls, 0);

  await field(page, "Organisation").fill("nobody");
  await page.keyboard.press("Enter");
  await page.getByRole("alert").waitFor();
  assert.equal(await region(page, "Result").count(), 0);
});
