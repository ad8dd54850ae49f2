// One call in full. It opens over any page whose address has `call`.

import { findCall } from "../lib/api.js";
import { asText, count, duration, second } from "../lib/format.js";
import { useLoad } from "../lib/load.js";
import { html } from "../lib/preact.js";
import { go, link, linkWith } from "../lib/route.js";
import { Outcome } from "./calls.js";
import { Dialog } from "./dialog.js";
import { Facts } from "./shell.js";
import { CodeBlock } from "./sql.js";
import { Empty, Loaded } from "./states.js";
import { Changes, RefusalNotice, Verdicts } from "./verdicts.js";

/** @import { AuditRow } from "../lib/types.js" */

/** @param {{id: string}} props */
export function CallDrawer({ id }) {
  const call = useLoad((signal) => findCall(id, signal), [id]);
  return html`
    <${Dialog} title="Call" kind="drawer" onClose=${() => go(linkWith({ call: "" }), { replace: true })}>
      <${Loaded} load=${call} show=${details} />
    <//>`;
}

/** @param {AuditRow | null} row */
function details(row) {
  if (!row) return html`<${Empty} title="The trail has no such call">It may still be running, or be older than the trail's retention.<//>`;
  const limits = Object.entries(row.limits ?? {}).map(([name, value]) => [name, asText(value ?? "none")]);
  return html`
    <div class="stack">
      <div class="actions">
        <${Outcome} outcome=${row.outcome} limit=${row.limit} />
        <time datetime=${row.time} title=${row.time}>${second(row.time)}</time>
        ${row.sql && html`<a class="button small push" href=${tryLink(row)}>Try it as this caller</a>`}
      </div>
      ${row.reason && html`<${RefusalNotice} refusal=${{ kind: row.outcome, limit: row.limit, reason: row.reason }} />`}
      <${Facts} items=${facts(row)} />
      ${row.sql && html`<${CodeBlock} title="SQL that was sent" text=${row.sql} />`}
      ${row.executed_sql && html`<${CodeBlock} title="SQL that ran" text=${row.executed_sql} />`}
      ${!!row.params?.length && html`<${CodeBlock} title="Parameters" text=${JSON.stringify(row.params, null, 2)} isPlain />`}
      ${row.engine_error && html`<${CodeBlock} title="The engine's error" text=${row.engine_error} isPlain />`}
      ${!!row.verdicts?.length && html`<${Verdicts} title="Verdicts" verdicts=${row.verdicts} />`}
      <${Changes} applied=${row.applied} />
      ${limits.length > 0 && html`<section><h3>Limits in force</h3><${Facts} items=${limits} /></section>`}
      <${CodeBlock} title="Audit id" text=${row.audit_id} isPlain />
    </div>`;
}

/** @param {AuditRow} row */
function facts(row) {
  /** @type {(name: string, value: string | null) => unknown} */
  const filter = (name, value) => value && html`<a href=${link("trail", { org: row.org, [name]: value })}>${value}</a>`;
  return [
    ["Organisation", filter("org", row.org)],
    ["User", filter("user", row.user)],
    ["Role", filter("role", row.role)],
    ["Token", filter("token", row.token_name)],
    ["Datasource", filter("datasource", row.datasource)],
    ["Tool", row.tool],
    ["Surface", row.surface],
    ["Took", duration(row.elapsed_ms)],
    ["Run time", row.run_ms != null && duration(row.run_ms)],
    ["Rows", row.row_count != null && count(row.row_count)],
    ["Fuel", row.fuel != null && count(row.fuel)],
    ...Object.entries(row.tags ?? {}).map(([name, value]) => ["Tag", filter("tag", `${name}=${value}`)]),
  ];
}

/** @param {AuditRow} row */
function tryLink({ org, user, role, datasource, sql, params }) {
  return link("try", { org, user, role, datasource, sql, params: params?.length ? JSON.stringify(params) : "" });
}
