// Turns the API's sparse rows into the even steps that a chart needs.

/** @import { Period, Series, SeriesRow } from "./types.js" */
/** @typedef {{start: number, rows: SeriesRow[]}} Step Its start is in seconds. */

/**
 * Every step from `since` until now, the empty ones too.
 * @param {Series} answer
 * @param {number} since In milliseconds.
 * @returns {Step[]}
 */
export function toSteps({ step_seconds: size, series }, since) {
  const starts = series.map((row) => Date.parse(row.time) / 1000);
  const now = Date.now() / 1000;
  // The host's rows decide where steps begin, and are all shown even if this machine's clock is off.
  const oldest = starts[0] ?? since / 1000;
  const first = oldest - Math.max(0, Math.ceil((oldest - since / 1000) / size)) * size;
  const length = Math.floor((Math.max(now, starts.at(-1) ?? now) - first) / size) + 1;
  const steps = Array.from({ length }, (_, index) => /** @type {Step} */ ({ start: first + index * size, rows: [] }));
  series.forEach((row, index) => steps[Math.round(((starts[index] ?? first) - first) / size)]?.rows.push(row));
  return steps;
}

/**
 * The bounds of a quota's present period, in milliseconds. Periods are in UTC.
 * @param {Period} per
 */
export function periodNow(per) {
  const now = new Date();
  const [year, month] = [now.getUTCFullYear(), now.getUTCMonth()];
  if (per === "month") return { start: Date.UTC(year, month), end: Date.UTC(year, month + 1) };
  const length = per === "day" ? 86_400_000 : 3_600_000;
  const start = Math.floor(now.getTime() / length) * length;
  return { start, end: start + length };
}

/** @param {SeriesRow} row */
export const isRefused = (row) => row.outcome !== "ok" && row.outcome !== "started";

/** @type {(rows: SeriesRow[], key: "calls" | "charged" | "elapsed_ms" | "run_ms" | "fuel") => number} */
export const sum = (rows, key) => rows.reduce((total, row) => total + (row[key] ?? 0), 0);

/** @param {SeriesRow[]} rows */
export function meanLatency(rows) {
  const ended = rows.filter((row) => row.outcome !== "started");
  return ended.length ? sum(ended, "elapsed_ms") / sum(ended, "calls") : null;
}

/** @param {SeriesRow[]} rows */
export const longest = (rows) => (rows.length ? Math.max(...rows.map((row) => row.longest_ms)) : null);
