// An amount against its limit.

import { compact, count, duration, minute } from "../lib/format.js";
import { html } from "../lib/preact.js";
import { Card } from "./shell.js";

/** @import { Org, Period } from "../lib/types.js" */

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

/** @param {{org: Org}} props */
export function QuotaCard({ org: { quota, used } }) {
  const per = quota?.per ?? "day";
  const amounts = /** @type {const} */ ([["Calls", "calls", count], ["Run time", "run_ms", duration], ["Fuel", "fuel", compact]]);
  const note = quota ? `Resets ${minute(endOf(per))}` : "It has no quota";
  return html`
    <${Card} title=${`${quota ? "Quota for" : "Used in"} this ${per}`} aside=${html`<span class="muted">${note}</span>`}>
      <dl class="quota padded">
        ${amounts.map(([label, key, format]) => html`
          <div>
            <dt>${label}</dt>
            <dd><${Meter} label=${label} value=${used?.[per][key]} limit=${quota?.[key]} format=${format} /></dd>
          </div>`)}
      </dl>
    <//>`;
}

/**
 * Periods are in UTC.
 * @param {Period} per
 */
function endOf(per) {
  const now = new Date();
  if (per === "month") return Date.UTC(now.getUTCFullYear(), now.getUTCMonth() + 1);
  const length = per === "day" ? 86_400_000 : 3_600_000;
  return (Math.floor(now.getTime() / length) + 1) * length;
}
