import { html, useRef } from "../lib/preact.js";
import { go, linkWith } from "../lib/route.js";

/** @import { Children } from "../lib/preact.js" */

/**
 * @template T
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: T) => Children} cell
 * @property {"number" | "grow" | "gauge" | "buttons"} [kind]
 */

/**
 * On a narrow window, each row becomes a block of labelled values.
 * @template T
 * @param {object} props
 * @param {T[]} props.rows
 * @param {Column<T>[]} props.columns
 * @param {(row: T) => string} props.id
 * @param {(row: T) => string} [props.target] Where a click on the row leads. For keyboards, one cell must link there too.
 */
export function Table({ rows, columns, id, target }) {
  /** @type {(row: T, event: Event) => void} */
  const open = (row, event) => {
    const isOnControl = event.target instanceof Element && event.target.closest("a, button");
    if (target && !isOnControl && !getSelection()?.toString()) go(target(row));
  };
  return html`
    <div class="scroll">
      <table class=${target ? "list clickable" : "list"}>
        <thead><tr>${columns.map(({ title, kind }) => html`<th scope="col" class=${kind}><span>${title}</span></th>`)}</tr></thead>
        <tbody>
          ${rows.map((row) => html`
            <tr key=${id(row)} onClick=${open.bind(null, row)}>
              ${columns.map(({ title, kind, cell }) => html`<td class=${kind} data-title=${title}>${cell(row)}</td>`)}
            </tr>`)}
        </tbody>
      </table>
    </div>`;
}

/**
 * Pages by a cursor in the address. The API only leads forward, so the way back is remembered here.
 * @param {{name: string, cursor?: string, next: string | null, labels: [first: string, back: string, next: string], children: Children}} props
 */
export function Pager({ name, cursor = "", next, labels, children }) {
  const earlier = useRef(/** @type {Map<string, string>} */ (new Map())).current;
  /** @param {string} to */
  const turn = (to) => {
    go(linkWith({ [name]: to }));
    scrollTo(0, 0);
  };
  const forward = () => {
    if (!next || next === cursor) return;
    earlier.set(next, cursor);
    turn(next);
  };
  return html`
    <div class="pager">
      <span class="muted">${children}</span>
      <div class="actions" hidden=${!cursor && !next}>
        <button disabled=${!cursor} onClick=${() => turn("")}>${labels[0]}</button>
        <button disabled=${!earlier.has(cursor)} onClick=${() => turn(earlier.get(cursor) ?? "")}>${labels[1]}</button>
        <button disabled=${!next} onClick=${forward}>${labels[2]}</button>
      </div>
    </div>`;
}
