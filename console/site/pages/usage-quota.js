// An organisation's usage against its quota.

import { findOrg, getSeries } from "../lib/api.js";
import { percent } from "../lib/format.js";
import { useLoad } from "../lib/load.js";
import { html } from "../lib/preact.js";
import { periodNow, sum, toSteps } from "../lib/steps.js";
import { AMBER, BLUE, Chart, TEAL } from "../parts/chart.js";
import { AMOUNTS, QuotaCard } from "../parts/meter.js";
import { Loaded, Problem } from "../parts/states.js";

/** @import { Step } from "../lib/steps.js" */
/** @import { Quota } from "../lib/types.js" */

const STEPS = { hour: "1m", day: "15m", month: "6h" };
const COLOURS = { calls: BLUE, run_ms: AMBER, fuel: TEAL };

/** @param {{name: string, round: number}} props */
export function OrgQuota({ name, round }) {
  const { data: org, error, reload } = useLoad((signal) => findOrg(name, signal), [name, round]);
  // The trail also has the operator and deleted organisations, which have no quota to show.
  if (!org) return html`<${Problem} error=${error} retry=${reload} />`;
  if (!org.quota) return html`<${QuotaCard} org=${org} />`;
  return html`<div class="charts quota-history"><${QuotaCard} org=${org} /><${History} org=${name} quota=${org.quota} /></div>`;
}

/** @param {{org: string, quota: Quota}} props */
function History({ org, quota }) {
  /** @param {AbortSignal} signal */
  const load = async (signal) => {
    const { start } = periodNow(quota.per);
    return toSteps(await getSeries({ org, since: new Date(start).toISOString(), step: STEPS[quota.per] }, signal), start);
  };
  /** @param {Step[]} steps */
  const show = (steps) => html`
    <${Chart} title="Share of the quota" shape="lines" starts=${steps.map((step) => step.start)}
      lines=${shares(steps, quota)} format=${(/** @type {number | null} */ share) => percent(share ?? 0, 100)} />`;
  return html`<${Loaded} load=${useLoad(load, [org, quota])} show=${show} />`;
}

/**
 * Running totals in percent.
 * @param {Step[]} steps
 * @param {Quota} quota
 */
function shares(steps, quota) {
  return AMOUNTS.flatMap(([label, key]) => {
    const limit = quota[key];
    if (!limit) return [];
    let total = 0;
    const values = steps.map(({ rows }) => ((total += sum(rows, key === "calls" ? "charged" : key)) / limit) * 100);
    return [{ label, colour: COLOURS[key], values, overall: values.at(-1) }];
  });
}
