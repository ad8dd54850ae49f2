// An organisation's settings as the text of a form's fields, and back. An empty field leaves the key to the plan.

import { asText } from "../lib/format.js";
import { parseField } from "../lib/json.js";

/** @import { Settings } from "../lib/types.js" */
/** @typedef {Record<string, string | undefined>} Fields */

// An empty list takes everything away, so it must differ from an empty field.
const EMPTY_LIST = "(none)";

/**
 * @param {Settings} settings
 * @returns {Fields}
 */
export function toFields({ plan = "", rate = "", tier = "", datasources, tools, quota, attributes, limits, scopes }) {
  const list = (/** @type {string[] | undefined} */ names) => (names ? names.join(", ") || EMPTY_LIST : "");
  const json = (/** @type {object | undefined} */ value) => JSON.stringify(value, null, 2) ?? "";
  return {
    plan,
    rate,
    tier,
    datasources: list(datasources),
    tools: list(tools),
    attributes: json(attributes),
    limits: json(limits),
    scopes: json(scopes),
    "quota.per": quota?.per ?? "day",
    "quota.calls": asText(quota?.calls),
    "quota.run_time": asText(quota?.run_time),
    "quota.fuel": asText(quota?.fuel),
  };
}

/**
 * Only the keys whose fields were edited, so that saving does not undo what someone else changed meanwhile.
 * @param {Fields} before
 * @param {Fields} after
 * @returns {Settings}
 */
export function changedSettings(before, after) {
  const edited = Object.keys(before).filter((name) => before[name] !== after[name]).map((name) => name.split(".")[0]);
  return Object.fromEntries(Object.entries(toSettings(after)).filter(([key]) => edited.includes(key)));
}

/**
 * @param {Fields} fields
 * @returns {Settings}
 */
function toSettings(fields) {
  const text = (/** @type {string} */ name) => fields[name]?.trim() || undefined;
  const json = (/** @type {string} */ name) => parseField(fields[name], name);
  const list = (/** @type {string} */ name) => text(name)?.split(",").map((item) => item.trim()).filter((item) => item && item !== EMPTY_LIST);
  // What is no number goes to the host as text, which says what it takes.
  const number = (/** @type {string} */ name) => (/^(0|[1-9]\d*)$/.test(text(name) ?? "") ? json(name) : text(name));
  const amounts = { calls: number("quota.calls"), run_time: number("quota.run_time"), fuel: number("quota.fuel") };
  const hasQuota = Object.values(amounts).some((amount) => amount !== undefined);
  return {
    plan: text("plan"),
    rate: text("rate"),
    tier: text("tier"),
    datasources: list("datasources"),
    tools: list("tools"),
    attributes: json("attributes"),
    limits: json("limits"),
    scopes: json("scopes"),
    quota: hasQuota ? { per: text("quota.per") ?? "day", ...amounts } : undefined,
  };
}
