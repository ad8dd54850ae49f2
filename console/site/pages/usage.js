// Usage over time, for the host or for one organisation.

import { getSeries } from "../lib/api.js";
import { useLoad } from "../lib/load.js";
import { html, useState } from "../lib/preact.js";
import { go, link } from "../lib/route.js";
import { toSteps } from "../lib/steps.js";
import { Form, OrgField, Select } from "../parts/form.js";
import { PageHead } from "../parts/shell.js";
import { Empty, Loaded } from "../parts/states.js";
import { UsageCharts } from "./usage-charts.js";
import { Costliest } from "./usage-costliest.js";
import { OrgQuota } from "./usage-quota.js";

/** @import { PageProps } from "../lib/types.js" */

const HOUR = 3600;
const DAY = { since: "24h", label: "Last 24 hours", seconds: 24 * HOUR, step: "30m" };
const PERIODS = [
  { since: "1h", label: "Last hour", seconds: HOUR, step: "1m" },
  { since: "6h", label: "Last 6 hours", seconds: 6 * HOUR, step: "5m" },
  DAY,
  { since: "7d", label: "Last 7 days", seconds: 7 * 24 * HOUR, step: "3h" },
  { since: "30d", label: "Last 30 days", seconds: 30 * 24 * HOUR, step: "12h" },
];

/** @param {PageProps} props */
export function Usage({ query }) {
  const { org } = query;
  const period = PERIODS.find(({ since }) => since === query.since) ?? DAY;
  const [round, setRound] = useState(0);
  /** @param {Record<string, string>} values */
  const apply = (values) => go(link("usage", values));
  return html`
    <${PageHead} title="Usage" about=${org ? html`Of <a href=${link("tenants", { org })}>${org}</a>, from the trail.` : "Of all organisations, from the trail."}>
      <${Form} class="actions bottom" onSubmit=${apply} onChange=${apply}>
        <${OrgField} value=${org} placeholder="All" />
        <${Select} label="Period" name="since" value=${period.since} options=${PERIODS.map(({ since, label }) => [since, label])} />
        <button onClick=${() => setRound(round + 1)}>Refresh</button>
      <//>
    <//>
    ${org && html`<${OrgQuota} key=${org} name=${org} round=${round} />`}
    <${Report} org=${org} period=${period} round=${round} />`;
}

/** @param {{org?: string, period: typeof DAY, round: number}} props */
function Report({ org, period: { since, step, seconds }, round }) {
  /** @param {AbortSignal} signal */
  const load = async (signal) => {
    const answer = await getSeries({ org, since, step }, signal);
    return answer.series.length ? toSteps(answer, Date.now() - seconds * 1000) : null;
  };
  const steps = useLoad(load, [org, since, round]);
  /** @param {import("../lib/steps.js").Step[] | null} steps */
  const show = (steps) => {
    if (!steps) {
      const advice = "Choose a longer period, or another organisation. Calls from this console are not counted.";
      return html`<div class="card"><${Empty} title="No calls in this period">${advice}<//></div>`;
    }
    return html`
      <${UsageCharts} steps=${steps} org=${org} since=${since} />
      ${!org && html`<${Costliest} by="org" since=${since} round=${round} />`}
      <${Costliest} by="sql" org=${org} since=${since} round=${round} />`;
  };
  return html`<${Loaded} load=${steps} show=${show} />`;
}
