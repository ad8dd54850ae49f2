import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { button, field, host, pageTest, region, see, seeRows } from "./browser.js";
import { RUNAWAY } from "./host.js";

async function exportCsv(page) {
  await button(page, "Export CSV…").click();
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Export").click()]);
  return readFile(await download.path(), "utf8");
}

pageTest("Live shows a runaway query and the one behind it, and stops it", {}, async (page, open) => {
  const token = await host.addTenant("runaway", { user: "u17" });
  await open("/live");
  await see(page, "Nothing is running");
  const runaway = host.query(token, RUNAWAY);
  const row = region(page, "In flight").getByRole("row").filter({ hasText: RUNAWAY });
  await see(row, "running");
  await see(row, "u17");
  await see(row.getByRole("meter", { name: "Time" }), "of 60 s");
  await see(row.getByRole("meter", { name: "Memory" }), "of 256 MiB");
  const waiting = host.query(token, "SELECT 7");
  await see(region(page, "In flight"), "queued");

  await button(row, "Stop…").click();
  await button(page, "Stop the call").click();
  assert.equal((await runaway).refusal.kind, "cancelled");
  assert.deepEqual((await waiting).data.rows, [[7]]);
  await see(page, "Nothing is running");
  await see(region(page, "Latest in the trail"), "cancelled");
});

pageTest("the Trail pages, filters, and opens a call at a link of its own", { statuses: [400] }, async (page, open) => {
  const statements = Array.from({ length: 52 }, (_, index) => `SELECT name, 'n${index}.' FROM customers`);
  await host.record(await host.addTenant("busy"), [...statements, "DELETE FROM orders"]);
  await open("/trail?org=busy&surface=mcp_http");
  await seeRows(page, 50);
  await button(page, "Older").click();
  await seeRows(page, 3);
  await see(page, "'n0.'");
  await button(page, "Newer").click();
  await seeRows(page, 50);

  await field(page, "Outcome").selectOption("refused");
  await seeRows(page, 1);
  await see(page, "DELETE is not allowed");
  await field(page, "Outcome").selectOption("");
  await field(page, "SQL contains").fill("'n7.'");
  await page.keyboard.press("Enter");
  await page.getByText("DELETE is not allowed").waitFor({ state: "detached" });
  await seeRows(page, 1);

  await page.getByRole("table").getByRole("link").press("Enter");
  await page.getByRole("dialog").waitFor();
  await page.reload();
  await see(region(page, "SQL that ran"), /tenant_id = +1/);
  await page.keyboard.press("Escape");
  await page.getByRole("dialog").waitFor({ state: "detached" });

  await field(page, "Since").fill("soon");
  await page.keyboard.press("Enter");
  await see(page.getByRole("alert"), "give an age");
  await field(page, "Since").and(page.locator("[aria-invalid]")).waitFor();
});

pageTest("an export has every page of the filtered view", {}, async (page, open) => {
  await host.record(await host.addTenant("exported"), Array(25).fill("SELECT 1"));
  // Smaller pages spare the test a thousand calls.
  await page.route(/limit=1000/, (route) => route.continue({ url: route.request().url().replace("limit=1000", "limit=10") }));
  await open("/trail?org=exported&tool=execute_sql");
  const [head, ...rows] = (await exportCsv(page)).trim().split("\r\n");
  assert.match(head, /^"audit_id","time","org"/);
  assert.equal(new Set(rows).size, 25);
  await see(page, "Exported 25 rows.");
});

pageTest("Usage charts the calls, sets them against the quota, and leads into the Trail", {}, async (page, open) => {
  await host.record(await host.addTenant("charted"), ["SELECT 1", "SELECT 1", "SELECT count(*)\nFROM orders", "DROP TABLE orders"]);
  await open("/usage");
  await region(page, "Most costly organisations").getByRole("link", { name: "charted" }).click();
  await see(page.getByRole("meter", { name: "Calls" }), "4 of 5,000");
  await see(region(page, "Share of the quota"), /^Calls0.1%$/);
  await see(region(page, "Calls"), /^Answered3$/);
  await see(region(page, "Refusals by kind"), /^permission1$/);
  assert.equal(await page.locator("canvas").count(), 5);

  await region(page, "Most costly statements").getByRole("row", { name: "count(*)" }).getByRole("link", { name: "Trail" }).click();
  await page.getByRole("heading", { name: "Trail" }).waitFor();
  await seeRows(page, 1);
  await see(page, "SELECT count(*) FROM orders");
});

pageTest("hostile names and SQL stay text on every page, and in the CSV", {}, async (page, open) => {
  const markup = "<img src=x onerror=alert(1)>";
  const org = `x${markup}&org=y#"%`;
  const token = await host.addTenant(org, { name: markup, user: `@${markup}` });
  const sql = `SELECT '${markup}' AS "${markup}"`;
  await host.record(token, [sql, '=HYPERLINK("x","y")']);
  const isText = async (within, text) => {
    await see(within, text);
    assert.equal(await page.locator("main img").count(), 0);
  };

  const runaway = host.query(token, `${RUNAWAY} -- ${markup}`);
  await open("/live");
  await isText(region(page, "In flight"), `-- ${markup}`);
  await button(page, "Stop…").click();
  await isText(page.getByRole("dialog"), org);
  await button(page, "Stop the call").click();
  await runaway;

  await open("/tenants");
  await page.getByRole("link", { name: org }).click();
  await isText(region(page, "Tokens"), `@${markup}`);
  await page.getByRole("link", { name: "Its usage" }).click();
  await isText(region(page, "Most costly statements"), sql);
  await page.getByRole("link", { name: "Answered" }).click();
  await page.getByRole("heading", { name: "Trail" }).waitFor();
  assert.equal(await field(page, "Organisation").inputValue(), org);

  await field(page, "Outcome").selectOption("");
  await see(page, "=HYPERLINK");
  const csv = await exportCsv(page);
  assert.ok(csv.includes(`,"'=HYPERLINK(""x"",""y"")",`) && csv.includes(`,"'@${markup}",`), csv);
  await button(page, "Done").click();

  await page.getByRole("row", { name: sql }).getByRole("link").click();
  await isText(region(page, "SQL that was sent"), sql);
  await page.getByRole("link", { name: "Try it as this caller" }).click();
  await button(page, "Run").click();
  await isText(region(page, "Result").getByRole("columnheader"), markup);
  await isText(region(page, "Result").getByRole("cell"), markup);
});
