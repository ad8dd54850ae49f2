// Chromium, with pages that fail their test on any error, breach of the CSP or request to another origin.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";
import { Host } from "./host.js";

const POLICY =
  "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; " +
  "base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

export const host = new Host();
let browser;

before(async () => {
  await host.start();
  browser = await chromium.launch({ executablePath: process.env.CONSOLE_CHROMIUM, args: ["--disable-gpu", "--disable-quic"] });
});

after(async () => {
  await browser?.close();
  await host.stop();
});

/**
 * A test with a tab of its own. `open` shows a view, as a link to it would.
 * Chromium logs every failed request as an error, so `statuses` names those that the test means to cause.
 */
export function pageTest(name, { statuses = [], isSignedIn = true, ...options }, body) {
  test(name, async (t) => {
    const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options });
    t.after(() => context.close());
    context.setDefaultTimeout(20_000);
    if (process.env.CONSOLE_FROM_DISK) await context.route(({ pathname }) => !pathname.startsWith("/api/"), serveFromDisk);
    const page = await context.newPage();
    const faults = watch(page, statuses);
    const open = (view) => page.goto(`${host.origin}/#${view}`);
    if (isSignedIn) await context.addInitScript((token) => sessionStorage.setItem("sqlcordon.token", token), host.token);
    try {
      await body(page, open);
    } finally {
      for (const fault of faults) t.diagnostic(fault);
    }
    assert.deepEqual(faults, []);
  });
}

function watch(page, statuses) {
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (dialog) => faults.push(`a script opened a dialog: ${dialog.message()}`) && dialog.dismiss());
  page.on("request", (request) => new URL(request.url()).origin === host.origin || faults.push(`a request to ${request.url()}`));
  page.on("response", (response) => {
    const isPage = response.request().isNavigationRequest();
    if (isPage && response.headers()["content-security-policy"] !== POLICY) faults.push("the page came with another CSP");
  });
  // Breaches of the CSP are logged as errors too.
  page.on("console", (message) => {
    const isMeant = statuses.some((status) => message.text().includes(`responded with a status of ${status}`));
    if (message.type() === "error" && !isMeant) faults.push(message.text());
  });
  return faults;
}

function serveFromDisk(route) {
  const { pathname } = new URL(route.request().url());
  const path = fileURLToPath(new URL(`../site${pathname === "/" ? "/index.html" : pathname}`, import.meta.url));
  return route.fulfill({ path, headers: { "content-security-policy": POLICY } });
}

export const button = (within, name) => within.getByRole("button", { name, exact: true });
export const field = (within, name) => within.getByLabel(name, { exact: true }).and(within.locator("input, select, textarea"));
export const region = (within, name) => within.getByRole("region", { name, exact: true });

/** Waits until this text is on the screen. */
export const see = (within, text) => within.getByText(text).filter({ visible: true }).first().waitFor();

/** Waits until the table has this many rows. */
export async function seeRows(within, count) {
  const rows = within.locator("tbody tr");
  await rows.nth(count - 1).waitFor();
  await rows.nth(count).waitFor({ state: "detached" });
}
