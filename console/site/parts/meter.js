// An amount against its limit.

import { compact, count, duration, minute } from "../lib/format.js";
import { html } from "../lib/preact.js";
import { periodNow } from "../lib/steps.js";
import { Card } from "./shell.js";

/** @import { Org } from "../lib/types.js" */

/** @param {{label: string, value: number | null, limit: number | null, format: (value: number | null) => string}} props */
export function Meter({ label, value, limit, format }) {
  if (value == null || !limit) return html`<div class="meter">${format(value)}</div>`;
  const share = Math.min(1, value / limit);
  const tone = share >= 0.9 ? "bad" : share >= 0.7 ? "warn" : "";
  return html`
    <div class="meter" role="meter" aria-label=${label} aria-valuenow=${Math.round(share * 100)}
      aria-valuetext="${format(value)} of ${format(limit)}">
      ${format(value)} <span class="muted">of ${format(limit)}</span>
      <div class="track"><div class=${tone} style=${{ width: `${share * 100}%` }}></div></div>
    </div>`;
}

export const AMOUNTS = /** @type {const} */ ([["Calls", "calls", count], ["Run time", "run_ms", duration], ["Fuel", "fuel", compact]]);

/** @param {{org: Org}} props */
export function QuotaCard({ org: { quota, used } }) {
  const per = quota?.per ?? "day";
  const note = quota ? `Resets ${minute(periodNow(per).end)}` : "It has no quota";
  return html`
    <${Card} title=${`${quota ? "Quota for" : "Used"} ${per === "day" ? "today" : `this ${per}`}`} aside=${html`<span class="muted">${note}</span>`}>
      <dl class="quota padded">
        ${AMOUNTS.map(([label, key, format]) => html`
          <div>
            <dt>${label}</dt>
            <dd><${Meter} label=${label} value=${used?.[per][key]} limit=${quota?.[key]} format=${format} /></dd>
          </div>`)}
      </dl>
    <//>`;
}
