// Values as people read them.

/** @typedef {number | null | undefined} Amount */

export const NONE = "–";

const whole = new Intl.NumberFormat("en");
const rounded = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const clock = /** @type {const} */ ({ hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
const toMinute = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", ...clock });
const toSecond = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", ...clock, second: "2-digit" });

/** @param {Amount} value */
export const count = (value) => (value == null ? NONE : whole.format(value));

/** @param {Amount} value */
export const compact = (value) => (value == null ? NONE : short.format(value));

/** @type {(value: number, noun: string) => string} */
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @type {(part: number, all: number) => string} */
export const percent = (part, all) => `${all ? Math.round((part / all) * 1000) / 10 : 0}%`;

/** @param {Amount} ms */
export function duration(ms) {
  if (ms == null) return NONE;
  if (ms < 1000) return `${ms < 10 ? Math.round(ms * 10) / 10 : Math.round(ms)} ms`;
  if (ms < 120_000) return `${Math.round(ms / 100) / 10} s`;
  if (ms < 7_200_000) return `${rounded.format(ms / 60_000)} min`;
  return `${rounded.format(ms / 3_600_000)} h`;
}

/** @param {Amount} value */
export function bytes(value) {
  if (value == null) return NONE;
  const power = Math.min(3, Math.floor(Math.log2(value || 1) / 10));
  return `${rounded.format(value / 1024 ** power)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

/** @param {string | number} time */
export const minute = (time) => toMinute.format(new Date(time));

/** @param {string | number} time */
export const second = (time) => toSecond.format(new Date(time));

/** @param {unknown} value */
export const asText = (value) => (typeof value === "string" ? value : (JSON.stringify(value) ?? ""));

/** @type {(text: string, length: number) => string} */
export const cut = (text, length) => (text.length > length ? `${text.slice(0, length)}…` : text);

/** @param {(string | null | undefined | false)[]} parts */
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");
