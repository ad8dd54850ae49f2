// The admin API, one function for each route.

import { parseExact, writeExact } from "./json.js";
import { queryString } from "./route.js";
import { session, signOut } from "./session.js";

/** @import { AuditRow, Caller, Cost, Datasource, Envelope, Failure, Host, ListedOrg } from "./types.js" */
/** @import { LiveCall, Org, Rows, Schema, Series, Settings } from "./types.js" */
/** @typedef {Record<string, string | number | undefined>} Filters */

/**
 * @param {string} method
 * @param {string} path
 * @param {{body?: unknown, signal?: AbortSignal}} [options]
 * @returns {Promise<string>} The body of a successful response.
 */
async function send(method, path, { body, signal } = {}) {
  const { token } = session.value;
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const response = await fetch(`/api/${path}`, { method, headers, signal, body: writeExact(body), cache: "no-store" }).catch(
    (cause) => {
      throw new Error("The host does not answer. Check that sqlcordon is still running.", { cause });
    },
  );
  const text = await response.text();
  if (response.ok) return text;
  // A late answer to an earlier token must not end the session of a newer one.
  if (response.status === 401 && token === session.value.token) signOut({ wasRefused: true });
  throw failure(response.status, text);
}

/**
 * @param {number} status
 * @param {string} text
 * @returns {Failure}
 */
function failure(status, text) {
  try {
    const { error, field } = JSON.parse(text);
    return Object.assign(new Error(error), { status, field });
  } catch {
    return Object.assign(new Error(`The host answered with status ${status}. ${text.slice(0, 200)}`), { status });
  }
}

/** @type {(path: string, filters: Filters, signal?: AbortSignal) => Promise<string>} */
const get = (path, filters, signal) => send("GET", path + queryString(filters), { signal });

/** @param {string} name */
const orgPath = (name) => `orgs/${encodeURIComponent(name)}`;

/** @type {(signal: AbortSignal) => Promise<Host>} */
export const getHost = (signal) => get("host", {}, signal).then(JSON.parse);

/**
 * It gives up soon, so that the calls of a host that hangs do not pass for current.
 * @type {(signal: AbortSignal) => Promise<{calls: LiveCall[]}>}
 */
export const listCalls = (signal) => get("calls", {}, AbortSignal.any([signal, AbortSignal.timeout(10_000)])).then(JSON.parse);

/** @param {string} id */
export const stopCall = (id) => send("DELETE", `calls/${encodeURIComponent(id)}`);

/** @type {(filters: Filters, signal?: AbortSignal) => Promise<{audit: AuditRow[], next: string | null}>} */
export const readTrail = (filters, signal) => get("audit", filters, signal).then(parseExact);

/** @type {(filters: Filters, signal: AbortSignal) => Promise<Series>} */
export const getSeries = (filters, signal) => get("usage/series", filters, signal).then(JSON.parse);

/** @type {(filters: Filters, signal: AbortSignal) => Promise<{costliest: Cost[]}>} */
export const getCostliest = (filters, signal) => get("usage/costliest", filters, signal).then(JSON.parse);

/** @type {(filters: Filters, signal: AbortSignal) => Promise<{orgs: ListedOrg[], next: string | null}>} */
export const listOrgs = (filters, signal) => get("orgs", filters, signal).then(parseExact);

/**
 * @param {string} name
 * @param {AbortSignal} [signal]
 * @returns {Promise<Org>}
 */
export async function getOrg(name, signal) {
  const text = await get(orgPath(name), {}, signal);
  const { source, tokens = [], used, quota_in_force: quota } = JSON.parse(text);
  const settings = parseExact(text);
  // A PUT without `tokens` leaves them as they are, also one that was issued in between.
  for (const key of ["name", "source", "tokens", "used", "quota_in_force"]) delete settings[key];
  return { name, source, settings, tokens, used, quota };
}

/** @type {(name: string, signal?: AbortSignal) => Promise<Org | null>} */
export const findOrg = (name, signal) => getOrg(name, signal).catch(unlessMissing);

/** @param {Failure} error */
export function unlessMissing(error) {
  if (error.status === 404) return null;
  throw error;
}

/**
 * @param {string} name
 * @param {Settings} settings
 */
export async function createOrg(name, settings) {
  // The same PUT would replace one that exists.
  if (await findOrg(name)) throw Object.assign(new Error("An organisation of that name exists already."), { field: "name" });
  await send("PUT", orgPath(name), { body: settings });
}

/**
 * A PUT replaces every key, so the others are read just before it. A key that is `undefined` is removed.
 * @param {string} name
 * @param {Settings} changes
 */
export async function changeOrg(name, changes) {
  const { settings } = await getOrg(name);
  await send("PUT", orgPath(name), { body: { ...settings, ...changes } });
}

/** @type {(org: string, body: object) => Promise<{id: string, token: string}>} */
export const issueToken = (org, body) => send("POST", `${orgPath(org)}/tokens`, { body }).then(JSON.parse);

/** @type {(org: string, id: string) => Promise<unknown>} */
export const revokeToken = (org, id) => send("DELETE", `${orgPath(org)}/tokens/${encodeURIComponent(id)}`);

/** @type {(body: Caller, signal: AbortSignal) => Promise<{datasources: Datasource[]}>} */
export const tryDatasources = (body, signal) => send("POST", "try/datasources", { body, signal }).then(JSON.parse);

/** @type {(body: Caller & {search?: string}, signal: AbortSignal) => Promise<Envelope<Schema>>} */
export const trySchema = (body, signal) => send("POST", "try/schema", { body, signal }).then(JSON.parse);

/** @type {(body: Caller & {sql: string, params?: unknown}, signal: AbortSignal) => Promise<Envelope<Rows>>} */
export const tryQuery = (body, signal) => send("POST", "try/query", { body, signal }).then(JSON.parse);

/**
 * One row of the trail, or null. Rows are written a moment after the answer, so this asks for about two seconds.
 * @param {string} id
 * @param {AbortSignal} signal
 */
export async function findCall(id, signal) {
  for (let pause = 30; ; pause *= 2) {
    const [row] = (await readTrail({ id }, signal)).audit;
    if (row || pause > 1000) return row ?? null;
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}
