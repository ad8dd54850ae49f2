// Calls from the trail, as a list.

import { count, dotted, duration, second } from "../lib/format.js";
import { html } from "../lib/preact.js";
import { linkWith } from "../lib/route.js";
import { SqlLine } from "./sql.js";
import { Table } from "./table.js";

/** @import { AuditRow } from "../lib/types.js" */

// These refusals are about load or cost, and not about what the SQL tried to do.
const LOAD = ["resource_limit", "saturated", "rate_limited", "quota_exceeded", "cancelled"];

/** @param {{outcome: string, limit?: string | null}} props */
export function Outcome({ outcome, limit }) {
  const tone = outcome === "ok" ? "good" : outcome === "started" ? "info" : LOAD.includes(outcome) ? "warn" : "bad";
  return html`<span class="badge ${tone}">${limit ?? outcome}</span>`;
}

/** @param {{org: string, user: string | null, role: string | null, surface?: string}} call */
export function who({ org, user, role, surface }) {
  const more = dotted(surface === "admin" && "by an admin", user, role);
  return html`<bdi class="name">${org}</bdi>${more && html`<small class="name">${more}</small>`}`;
}

/** @param {{sql: string | null, tool: string | null}} call */
export function what({ sql, tool }) {
  return sql ? html`<${SqlLine} sql=${sql} />` : html`<span class="muted">${tool}</span>`;
}

/** @param {AuditRow} row */
const target = (row) => linkWith({ call: row.audit_id });

/** @type {import("./table.js").Column<AuditRow>[]} */
const COLUMNS = [
  { title: "Time", cell: (row) => html`<a class="plain" href=${target(row)} title=${row.time}>${second(row.time)}</a>` },
  { title: "Outcome", cell: (row) => html`<${Outcome} outcome=${row.outcome} limit=${row.limit} />` },
  { title: "Caller", cell: who },
  { title: "Statement", kind: "grow", cell: (row) => html`${what(row)}${row.reason && html`<small class="line">${row.reason}</small>`}` },
  { title: "Rows", kind: "number", cell: (row) => count(row.row_count) },
  { title: "Took", kind: "number", cell: (row) => duration(row.elapsed_ms) },
];

/** @param {{rows: AuditRow[]}} props */
export function CallTable({ rows }) {
  return html`<${Table} rows=${rows} columns=${COLUMNS} id=${(/** @type {AuditRow} */ row) => row.audit_id} target=${target} />`;
}
