import assert from "node:assert/strict";
import { button, field, host, pageTest, see } from "./browser.js";

pageTest("a link signs in, and its token leaves the address", { isSignedIn: false }, async (page, open) => {
  await open(`token=${host.token}`);
  await see(page, "Nothing is running");
  assert.equal(page.url(), `${host.origin}/#/live`);
  await page.reload();
  await see(page, "No calls yet");

  await button(page, "Sign out").click();
  await see(page, "Sign in to the console");
  assert.deepEqual((await page.context().storageState()).origins, []);
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);
});

pageTest("a wrong token leads back to the form, and the right one to the shared view", { isSignedIn: false, statuses: [401] }, async (page, open) => {
  await open("/trail?org=acme");
  await field(page, "Admin token").fill("wrong");
  await page.keyboard.press("Enter");
  await see(page, "did not accept that token");
  await field(page, "Admin token").fill(host.token);
  await page.keyboard.press("Enter");
  await see(page, "No call matches");
  assert.equal(await field(page, "Organisation").inputValue(), "acme");
});

pageTest("a page says when the host is out of reach, and recovers by itself", { statuses: [503] }, async (page, open) => {
  await page.route("**/api/calls", (route) => route.fulfill({ status: 503, json: { error: "not now" } }));
  await open("/live");
  await see(page, "not now");
  await page.unroute("**/api/calls");
  await see(page, "Nothing is running");
});

pageTest("every page fits a narrow window, and says what to do when it is empty", { viewport: { width: 360, height: 700 } }, async (page, open) => {
  await open("/nowhere");
  await see(page, "There is no such page");
  const pages = { Live: "No calls yet", Trail: "The trail is empty", Usage: "No calls in this period", Tenants: "from-file", "Try it as": "Run a statement" };
  for (const [name, text] of Object.entries(pages)) {
    await page.getByRole("navigation").getByRole("link", { name }).press("Enter");
    await see(page, text);
    assert.equal(await page.locator("html").evaluate((root) => root.scrollWidth), 360, name);
  }
});
