// What this host is running now.

import { listCalls, readTrail, stopCall, unlessMissing } from "../lib/api.js";
import { bytes, compact, count, dotted, duration } from "../lib/format.js";
import { useLoad } from "../lib/load.js";
import { html, useState } from "../lib/preact.js";
import { go, link } from "../lib/route.js";
import { CallTable, what, who } from "../parts/calls.js";
import { ActionDialog } from "../parts/dialog.js";
import { Form, OrgField } from "../parts/form.js";
import { Meter } from "../parts/meter.js";
import { Card, Figures, PageHead } from "../parts/shell.js";
import { CodeBlock } from "../parts/sql.js";
import { Empty, Loaded } from "../parts/states.js";
import { Table } from "../parts/table.js";

/** @import { AuditRow, LiveCall, PageProps } from "../lib/types.js" */

// A busy host has thousands of calls, and the list is redrawn every second.
const MAX_SHOWN = 200;
const STATE_TONES = { running: "info", queued: "", abandoned: "warn" };

/** @param {PageProps} props */
export function Live({ query: { org } }) {
  const live = useLoad(listCalls, [], { everyMs: 1000 });
  const ended = useLoad((signal) => readTrail({ org, limit: 8 }, signal), [org], { everyMs: 2000 });
  const [chosen, choose] = useState(/** @type {LiveCall | null} */ (null));
  const [stopped, setStopped] = useState("");

  /** @param {LiveCall} call */
  const stop = async (call) => {
    const answer = await stopCall(call.audit_id).catch(unlessMissing);
    setStopped(answer === null ? "That call had already ended." : `Stopped a call of ${call.org}.`);
    choose(null);
    live.reload();
  };
  /** @param {{calls: LiveCall[]}} answer */
  const show = ({ calls }) => html`<${InFlight} calls=${calls.filter((call) => !org || call.org === org)} note=${stopped} choose=${choose} />`;
  /** @param {Record<string, string>} values */
  const filter = (values) => go(link("live", values));
  return html`
    <${PageHead} title="Live" about="The calls on this host, updated every second.">
      <${Form} onSubmit=${filter} onChange=${filter}><${OrgField} value=${org} placeholder="All" /><//>
    <//>
    <${Loaded} load=${live} show=${show} />
    <${Card} title="Latest in the trail" aside=${html`<a href=${link("trail", { org })}>Open the trail</a>`}>
      <${Loaded} load=${ended} show=${latest} />
    <//>
    ${chosen && html`<${StopDialog} call=${chosen} stop=${stop} onClose=${() => choose(null)} />`}`;
}

/** @param {{calls: LiveCall[], note: string, choose: (call: LiveCall) => void}} props */
function InFlight({ calls, note, choose }) {
  /** @param {string} state */
  const inState = (state) => count(calls.filter((call) => call.state === state).length);
  const figures = [
    ["Running", inState("running")],
    ["Queued", inState("queued")],
    ["Organisations", count(new Set(calls.map((call) => call.org)).size)],
    ["Oldest call", duration(calls[0]?.elapsed_ms)],
  ];
  const id = (/** @type {LiveCall} */ call) => call.audit_id;
  return html`
    <${Figures} items=${figures} />
    <${Card} title="In flight" aside=${html`<span class="muted line" role="status">${note}</span>`}>
      ${calls.length
        ? html`<${Table} rows=${calls.slice(0, MAX_SHOWN)} columns=${columns(choose)} id=${id} />`
        : html`<${Empty} title="Nothing is running">A call shows here while it runs or waits. Quick ones go straight to the trail.<//>`}
      ${calls.length > MAX_SHOWN && html`<p class="pager muted">These are the oldest ${MAX_SHOWN}. Name an organisation to see others.</p>`}
    <//>`;
}

/**
 * @param {(call: LiveCall) => void} choose
 * @returns {import("../parts/table.js").Column<LiveCall>[]}
 */
function columns(choose) {
  /** @type {(label: string, value: number | null, limit: number | null, format: typeof count) => import("../lib/preact.js").Children} */
  const meter = (label, value, limit, format) => html`<${Meter} label=${label} value=${value} limit=${limit} format=${format} />`;
  return [
    { title: "State", cell: ({ state }) => html`<span class="badge ${STATE_TONES[state]}">${state}</span>` },
    { title: "Caller", cell: who },
    { title: "Statement", kind: "grow", cell: (call) => html`${what(call)}<small class="line">${dotted(call.datasource, call.tool)}</small>` },
    { title: "Time", kind: "gauge", cell: (call) => meter("Time", call.elapsed_ms, call.timeout_ms, duration) },
    { title: "Fuel", kind: "gauge", cell: (call) => meter("Fuel", call.fuel, call.max_fuel, compact) },
    { title: "Memory", kind: "gauge", cell: (call) => meter("Memory", call.memory_bytes, call.max_memory, bytes) },
    { title: "Actions", kind: "buttons", cell: (call) => html`<button class="small" onClick=${() => choose(call)}>Stop…</button>` },
  ];
}

/**
 * Rows move as calls end, so the click may have hit another call than was meant. This shows which.
 * @param {{call: LiveCall, stop: (call: LiveCall) => Promise<void>, onClose: () => void}} props
 */
function StopDialog({ call, stop, onClose }) {
  return html`
    <${ActionDialog} title="Stop this call?" verb="Stop the call" isHarmful act=${() => stop(call)} onClose=${onClose}>
      <p><strong>${dotted(call.org, call.user, call.datasource, call.tool)}</strong></p>
      ${call.sql && html`<${CodeBlock} title="SQL" text=${call.sql} />`}
      <p class="muted">Its caller gets <code>cancelled</code>, and may send it again. To prevent that, suspend the organisation.</p>
    <//>`;
}

/** @param {{audit: AuditRow[]}} page */
function latest({ audit }) {
  if (audit.length) return html`<${CallTable} rows=${audit} />`;
  return html`<${Empty} title="No calls yet">Point an agent at this host, or <a href="#/try">run a query yourself</a>.<//>`;
}
