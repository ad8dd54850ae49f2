// Shows SQL. It is a tenant's text, so it only ever becomes text nodes.

import { cut } from "../lib/format.js";
import { html, useMemo, useState } from "../lib/preact.js";

const KEYWORDS =
  "select|from|where|group|order|by|having|limit|offset|with|recursive|as|on|using|join|left|right|inner|outer|cross|union|all|" +
  "distinct|and|or|not|in|is|null|like|between|exists|case|when|then|else|end|over|partition|asc|desc|values|" +
  "insert|into|update|set|delete|drop|create|alter|table";
const TOKEN = new RegExp(`(--[^\\n]*|'[^']*'|"[^"]*"|\`[^\`]*\`|\\b(?:${KEYWORDS}|\\d+)\\b)`, "i");

// A statement may have a megabyte, and a node for each of its words would stall the page.
const MAX_COLOURED = 20_000;
const MAX_IN_LINE = 300;

// These would let a tenant hide or reorder what the operator reads.
const INVISIBLE = /(?![\t\n\r])[\p{Cc}\p{Bidi_Control}]/gu;

/** @param {string} text */
function colour(text) {
  const sql = text.replace(INVISIBLE, (character) => `\\u{${character.charCodeAt(0).toString(16)}}`);
  const parts = sql.slice(0, MAX_COLOURED).split(TOKEN);
  return [...parts.map((part, index) => (index % 2 ? html`<span class=${kindOf(part)}>${part}</span>` : part)), sql.slice(MAX_COLOURED)];
}

/** @param {string} token */
function kindOf(token) {
  if (token.startsWith("--")) return "sql-comment";
  if (/^['\d]/.test(token)) return "sql-value";
  return /^\w/.test(token) ? "sql-keyword" : undefined;
}

/** @param {{sql: string}} props */
export function SqlLine({ sql }) {
  return useMemo(() => html`<code class="sql-line">${colour(cut(sql.trimStart(), MAX_IN_LINE))}</code>`, [sql]);
}

/** @param {{title: string, text: string, isPlain?: boolean}} props */
export function CodeBlock({ title, text, isPlain }) {
  return html`
    <section class="code" aria-label=${title}>
      <div class="code-head"><h3>${title}</h3><${CopyButton} key=${text} text=${text} /></div>
      <pre tabindex="0">${isPlain ? text : colour(text)}</pre>
    </section>`;
}

/** @param {{text: string}} props */
function CopyButton({ text }) {
  const [label, setLabel] = useState("Copy");
  // There is no clipboard over plain HTTP, except on loopback.
  if (!navigator.clipboard) return null;
  const copy = () => navigator.clipboard.writeText(text).then(() => setLabel("Copied"), () => setLabel("Select it to copy"));
  return html`<button type="button" class="quiet small" aria-live="polite" onClick=${copy}>${label}</button>`;
}
