// What a view shows while it loads, when it has nothing, and when it fails.

import { html } from "../lib/preact.js";

/** @import { Children } from "../lib/preact.js" */
/** @import { Failure } from "../lib/types.js" */

/**
 * @template T
 * @param {{load: import("../lib/load.js").Load<T>, show: (data: T) => Children}} props
 */
export function Loaded({ load: { data, error, isLoading, reload }, show }) {
  if (error) return html`<${Problem} error=${error} retry=${reload} />`;
  if (data === undefined) return html`<${Waiting}>Loading…<//>`;
  return html`<div class="loaded" aria-busy=${isLoading}>${show(data)}</div>`;
}

/** @param {{children: Children}} props */
export function Waiting({ children }) {
  return html`<p class="waiting" role="status">${children}</p>`;
}

/** @param {{title: string, children: Children}} props */
export function Empty({ title, children }) {
  return html`<div class="empty"><strong>${title}</strong><p>${children}</p></div>`;
}

/** @param {{error?: Failure, retry?: () => void}} props */
export function Problem({ error, retry }) {
  if (!error) return null;
  const isBadInput = error.field || (error.status && error.status < 500);
  return html`
    <div class="notice bad problem" role="alert">
      <span>${error.message}</span>
      ${retry && !isBadInput && html`<button type="button" onClick=${retry}>Try again</button>`}
    </div>`;
}
