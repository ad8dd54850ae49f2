import { compact, count, duration, percent } from "../lib/format.js";
import { html } from "../lib/preact.js";
import { go, link } from "../lib/route.js";
import { isRefused, longest, meanLatency, sum } from "../lib/steps.js";
import { AMBER, BLUE, Chart, GREY, RED, TEAL } from "../parts/chart.js";
import { Figures } from "../parts/shell.js";

/** @import { Step } from "../lib/steps.js" */
/** @import { SeriesRow } from "../lib/types.js" */
/** @typedef {(rows: SeriesRow[]) => number | null} Measure */

const KIND_COLOURS = [RED, AMBER, "#9a6fe0", TEAL, "#58a6e8", "#df7fb8"];

/** @type {(test: (row: SeriesRow) => boolean) => (rows: SeriesRow[]) => number} */
const callsThat = (test) => (rows) => sum(rows.filter(test), "calls");

/** @param {{steps: Step[], org?: string, since: string}} props */
export function UsageCharts({ steps, org, since }) {
  const all = steps.flatMap((step) => step.rows);
  const starts = steps.map((step) => step.start);
  /** @type {(label: string, colour: string, measure: Measure, outcome?: string) => import("../parts/chart.js").Line} */
  const line = (label, colour, measure, outcome) => ({
    label,
    colour,
    values: steps.map((step) => measure(step.rows)),
    overall: measure(all),
    href: outcome && link("trail", { org, since, outcome }),
  });
  /** @type {(title: string, shape: string, format: typeof count, lines: unknown[], outcome?: string) => unknown} */
  const chart = (title, shape, format, lines, outcome) => {
    const pick = (/** @type {number} */ step) => go(link("trail", { org, outcome, since: iso(starts[step]), until: iso(starts[step + 1]) }));
    return html`<${Chart} title=${title} shape=${shape} starts=${starts} lines=${lines} format=${format} onPick=${pick} />`;
  };

  const calls = [line("Answered", BLUE, callsThat((row) => row.outcome === "ok"), "ok"), line("Refused", RED, callsThat(isRefused), "refused")];
  const kinds = kindsByCount(all);
  const rare = kinds.slice(KIND_COLOURS.length);
  const refusals = kinds
    .slice(0, KIND_COLOURS.length)
    .map((kind, index) => line(kind, KIND_COLOURS[index] ?? GREY, callsThat((row) => row.outcome === kind), kind));
  if (rare.length) refusals.push(line("All others", GREY, callsThat((row) => rare.includes(row.outcome))));
  return html`
    <${Figures} items=${figures(all)} />
    <div class="charts">
      ${chart("Calls", "bars", compact, calls)}
      ${chart("Refusals by kind", "bars", compact, refusals, "refused")}
      ${chart("Latency", "logarithmic", duration, [line("Mean", BLUE, meanLatency), line("Longest", AMBER, longest)])}
      ${chart("Fuel", "bars", compact, [line("Fuel", TEAL, (rows) => sum(rows, "fuel"))])}
    </div>`;
}

/** @param {number | undefined} seconds */
const iso = (seconds) => (seconds ? new Date(seconds * 1000).toISOString().replace(".000", "") : undefined);

/** @param {SeriesRow[]} rows */
function kindsByCount(rows) {
  const kinds = [...new Set(rows.filter(isRefused).map((row) => row.outcome))];
  const calls = (/** @type {string} */ kind) => callsThat((row) => row.outcome === kind)(rows);
  return kinds.sort((a, b) => calls(b) - calls(a));
}

/** @param {SeriesRow[]} rows */
function figures(rows) {
  const calls = sum(rows, "calls");
  const refused = callsThat(isRefused)(rows);
  return [
    ["Calls", count(calls)],
    ["Refused", count(refused), percent(refused, calls)],
    ["Mean latency", duration(meanLatency(rows))],
    ["Run time", duration(sum(rows, "run_ms"))],
  ];
}
