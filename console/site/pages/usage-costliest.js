// The organisations or statements with the most run time.

import { getCostliest } from "../lib/api.js";
import { compact, count, duration } from "../lib/format.js";
import { useLoad } from "../lib/load.js";
import { html } from "../lib/preact.js";
import { link } from "../lib/route.js";
import { Card } from "../parts/shell.js";
import { SqlLine } from "../parts/sql.js";
import { Empty, Loaded } from "../parts/states.js";
import { Table } from "../parts/table.js";

/** @import { Cost } from "../lib/types.js" */
/** @typedef {import("../parts/table.js").Column<Cost>} Column */

/** @type {Column[]} */
const AMOUNTS = [
  { title: "Run time", kind: "number", cell: (cost) => html`<b>${duration(cost.run_ms)}</b>` },
  { title: "Calls", kind: "number", cell: (cost) => count(cost.calls) },
  { title: "Refused", kind: "number", cell: (cost) => count(cost.refused) },
  { title: "Longest", kind: "number", cell: (cost) => duration(cost.longest_ms) },
  { title: "Fuel", kind: "number", cell: (cost) => compact(cost.fuel) },
];

/** @param {{by: "org" | "sql", org?: string, since: string, round: number}} props */
export function Costliest({ by, org, since, round }) {
  const costs = useLoad((signal) => getCostliest({ by, org, since, limit: 10 }, signal), [by, org, since, round]);
  /** @param {Cost} cost */
  const inTrail = (cost) => link("trail", { org: cost.org, sql: searchFor(cost.sql), since });
  /** @param {Cost} cost */
  const orgLink = (cost) => html`<a class="name" href=${link("usage", { org: cost.org, since })}>${cost.org}</a>`;
  /** @type {Column[]} */
  const subject = by === "org"
    ? [{ title: "Organisation", kind: "grow", cell: orgLink }]
    : [{ title: "Statement", kind: "grow", cell: (cost) => html`<${SqlLine} sql=${cost.sql ?? ""} />` }, { title: "Organisation", cell: orgLink }];
  const columns = [...subject, ...AMOUNTS, { title: "Links", kind: "buttons", cell: (/** @type {Cost} */ cost) => html`<a href=${inTrail(cost)}>Trail</a>` }];

  /** @param {{costliest: Cost[]}} answer */
  const show = ({ costliest }) => costliest.length
    ? html`<${Table} rows=${costliest} columns=${columns} id=${(/** @type {Cost} */ cost) => cost.audit_id} target=${inTrail} />`
    : html`<${Empty} title="Nothing ran in this period">Choose a longer one.<//>`;
  return html`
    <${Card} title=${by === "org" ? "Most costly organisations" : "Most costly statements"}><${Loaded} load=${costs} show=${show} /><//>`;
}

/**
 * The longest line of a statement, since the search field holds one line, cut to keep the link short.
 * @param {string | null} sql
 */
function searchFor(sql) {
  const [longest = ""] = (sql ?? "").split(/[\r\n]/).sort((a, b) => b.length - a.length);
  return [...longest.trim()].slice(0, 300).join("");
}
