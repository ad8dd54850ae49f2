// What the caller got, and from the trail, what happened on the way.

import { findCall } from "../lib/api.js";
import { asText, bytes, compact, count, cut, dotted, duration, plural } from "../lib/format.js";
import { useLoad } from "../lib/load.js";
import { html, useMemo } from "../lib/preact.js";
import { linkWith } from "../lib/route.js";
import { Card } from "../parts/shell.js";
import { CodeBlock } from "../parts/sql.js";
import { Loaded } from "../parts/states.js";
import { Changes, RefusalNotice, Verdicts } from "../parts/verdicts.js";

/** @import { AuditRow, Envelope, Rows } from "../lib/types.js" */

// A caller's limits may allow far more than a page can lay out.
const MAX_CELLS = 20_000;
const MAX_CELL_LENGTH = 2000;

/** @param {{envelope: Envelope<Rows>}} props */
export function Result({ envelope: { audit_id: id, data, refusal, applied, warnings, usage } }) {
  const call = useLoad((signal) => findCall(id, signal), [id]);
  const grid = useMemo(() => data && html`<${Grid} data=${data} />`, [data]);
  const cost = dotted(
    data && plural(data.row_count, "row"),
    duration(usage.elapsed_ms),
    usage.fuel != null && `${compact(usage.fuel)} fuel`,
    usage.memory_bytes != null && bytes(usage.memory_bytes),
  );
  /** @param {AuditRow | null} row */
  const show = (row) => {
    if (!row) return html`<p class="muted">The trail does not have this call yet. <button class="small" onClick=${call.reload}>Look again</button></p>`;
    const others = warnings.filter(({ detail }) => !row.verdicts?.some((verdict) => verdict.detail === detail));
    return html`
      ${row.executed_sql ? html`<${CodeBlock} title="SQL that ran" text=${row.executed_sql} />` : html`<p class="muted">No SQL reached the engine.</p>`}
      <${Verdicts} title="Verdicts" verdicts=${row.verdicts ?? []} />
      ${others.length > 0 && html`<${Verdicts} title="Warnings" verdicts=${others} />`}
      <${Changes} applied=${applied} />`;
  };
  return html`
    <${Card} title="Result" aside=${html`<span class="muted" role="status">${cost}</span>`}>
      ${refusal ? html`<div class="padded"><${RefusalNotice} refusal=${refusal} /></div>` : grid}
    <//>
    <${Card} title="On the way" aside=${html`<a href=${linkWith({ call: id })}>The whole call</a>`}>
      <div class="padded"><${Loaded} load=${call} show=${show} /></div>
    <//>`;
}

/** @param {{data: Rows}} props */
function Grid({ data: { columns, types, rows, omitted } }) {
  const shown = rows.slice(0, Math.ceil(MAX_CELLS / columns.length));
  const alignment = columns.map((_, index) => (shown.some((row) => typeof row[index] === "number") ? "number" : undefined));
  /** @param {unknown} value */
  const cell = (value) => (value === null ? html`<i class="muted">NULL</i>` : cut(asText(value), MAX_CELL_LENGTH));
  return html`
    <div class="scroll grid" tabindex="0">
      <table>
        <thead><tr>${columns.map((name, index) => html`<th scope="col" class=${alignment[index]}>${name} <small>${types[index]}</small></th>`)}</tr></thead>
        <tbody>${shown.map((row) => html`<tr>${row.map((value, index) => html`<td class=${alignment[index]}>${cell(value)}</td>`)}</tr>`)}</tbody>
      </table>
    </div>
    ${rows.length === 0 && html`<p class="pager muted">No rows match, of those that this caller may see.</p>`}
    ${shown.length < rows.length && html`<p class="pager muted">The console shows the first ${count(shown.length)} rows.</p>`}
    ${omitted && html`<p class="pager muted">${omitted}</p>`}`;
}
