// CSV as in RFC 4180, for spreadsheets.

import { asText } from "./format.js";

// What a spreadsheet would run: https://owasp.org/www-community/attacks/CSV_Injection
const FORMULA = /^(?:[\t\r\n]|\s*[=+\-@＝＋－＠])/;

/** @param {unknown[]} values */
export function csvLine(values) {
  return `${values.map(cell).join(",")}\r\n`;
}

/** @param {unknown} value */
function cell(value) {
  if (value == null) return "";
  if (typeof value === "number") return String(value);
  const text = asText(value);
  return `"${FORMULA.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

/**
 * @param {string} name
 * @param {string[]} lines
 */
export function downloadCsv(name, lines) {
  // Without the byte order mark, Excel does not read the file as UTF-8.
  const href = URL.createObjectURL(new Blob(["\uFEFF", ...lines], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
