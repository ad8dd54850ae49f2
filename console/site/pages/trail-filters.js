// The trail's filters. They have the same names in the address as in the API.

import { html, useState } from "../lib/preact.js";
import { go, link } from "../lib/route.js";
import { Field, Form, OrgField, Select } from "../parts/form.js";

/** @import { Query } from "../lib/route.js" */
/** @import { Failure, Host } from "../lib/types.js" */

const MAIN = ["sql", "org", "outcome", "since"];
const FURTHER = ["until", "user", "role", "token", "datasource", "tool", "surface", "slower_than", "tag", "id"];

const OUTCOMES = `ok refused started timeout fuel memory resource_limit permission table_out_of_scope column_out_of_scope select_star
  unscopable_sql recon sensitive_columns governance gate_error saturated rate_limited quota_exceeded suspended cancelled syntax
  table_not_found column_not_found evaluation invalid_request unknown_datasource auth network other`.split(/\s+/);
const SURFACES = ["mcp_http", "mcp_stdio", "cli", "library", "admin"];
const ANY = ["", "Any"];

/**
 * @param {Query} query
 * @returns {Query}
 */
export function filtersOf(query) {
  return Object.fromEntries([...MAIN, ...FURTHER].map((name) => [name, query[name]]).filter(([, value]) => value));
}

/** @param {{filters: Query, host: Host, error?: Failure, onSame: () => void}} props */
export function TrailFilters({ filters, host, error, onSame }) {
  const further = FURTHER.filter((name) => filters[name]).length;
  const [isOpen, setOpen] = useState(further > 0);
  /** @param {Query} values */
  const apply = (values) => go(link("trail", filtersOf(values)));
  /** @param {Query} values */
  const submit = (values) => (link("trail", filtersOf(values)) === location.hash ? onSame() : apply(values));
  /** @type {(label: string, name: string, placeholder?: string) => unknown} */
  const text = (label, name, placeholder) => html`<${Field} label=${label} name=${name} value=${filters[name]} placeholder=${placeholder} />`;
  /** @type {(label: string, name: string, options: string[]) => unknown} */
  const select = (label, name, options) => html`<${Select} label=${label} name=${name} value=${filters[name]} options=${[ANY, ...options]} />`;

  return html`
    <${Form} class="stack tight" role="search" error=${error} onSubmit=${submit} onChange=${apply}>
      <div class="filters wide-first">
        ${text("SQL contains", "sql", "A table, a column, any text")}
        <${OrgField} value=${filters.org} placeholder="Any" />
        ${select("Outcome", "outcome", OUTCOMES)}
        ${text("Since", "since", "2h, or a UTC date")}
        <div class="actions">
          <button class="primary">Search</button>
          <button type="button" aria-expanded=${isOpen} onClick=${() => setOpen(!isOpen)}>More${further ? ` (${further})` : ""}</button>
          <button type="button" class="quiet" disabled=${!Object.keys(filters).length} onClick=${() => apply({})}>Clear</button>
        </div>
      </div>
      <div class="filters" hidden=${!isOpen}>
        ${text("Until", "until", "1h, or a UTC date")}
        ${text("User", "user")}
        ${select("Role", "role", host.roles)}
        ${text("Token", "token", "Its name or id")}
        ${select("Datasource", "datasource", host.datasources)}
        ${text("Tool", "tool", "execute_sql")}
        ${select("Surface", "surface", SURFACES)}
        ${text("Slower than", "slower_than", "500ms")}
        ${text("Tag", "tag", "NAME=VALUE")}
        ${text("Audit id", "id")}
      </div>
    <//>`;
}
