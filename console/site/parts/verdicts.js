// Why a call was refused, what the gates said, and what changed its result.

import { bytes, dotted, plural } from "../lib/format.js";
import { html } from "../lib/preact.js";

/** @import { Applied, Refusal, Verdict } from "../lib/types.js" */

/** @param {{refusal: Refusal}} props */
export function RefusalNotice({ refusal: { kind, limit, reason, remediation } }) {
  return html`
    <div class="notice bad">
      <strong>Refused: ${dotted(kind, limit)}</strong>
      <p>${reason}</p>
      ${remediation && html`<p class="muted">${remediation}</p>`}
    </div>`;
}

/** @param {{title: string, verdicts: Verdict[]}} props */
export function Verdicts({ title, verdicts }) {
  return html`
    <section aria-label=${title}>
      <h3>${title}</h3>
      ${verdicts.length === 0 && html`<p class="muted">No gate objected.</p>`}
      ${verdicts.map((verdict) => html`
        <div class="verdict">
          <small>${dotted(verdict.gate, verdict.rule, verdict.class, verdict.severity)}</small>
          <p>${verdict.detail}</p>
          ${verdict.remediation && html`<p class="muted">${verdict.remediation}</p>`}
        </div>`)}
    </section>`;
}

/** @param {{applied: Applied[] | null}} props */
export function Changes({ applied }) {
  if (!applied?.length) return null;
  return html`<section><h3>What changed the result</h3>${applied.map((change) => html`<p>${describe(change)}</p>`)}</section>`;
}

/** @param {Applied} change */
function describe({ kind, limit = 0, name, gate, rule }) {
  switch (kind) {
    case "row_cap":
      return `It was cut at ${plural(limit, "row")}.`;
    case "byte_cap":
      return `It was cut at ${bytes(limit)}.`;
    case "cell_cap":
      return `Values were cut at ${bytes(limit)}.`;
    case "mask":
      return `The column ${name} was masked.`;
    case "redact":
      return `The gate ${gate} redacted values.`;
    case "rewrite":
      return `The gate ${gate} rewrote the SQL, by its rule ${rule}.`;
    default:
      return kind;
  }
}
