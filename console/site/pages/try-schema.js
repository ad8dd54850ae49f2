// The tables and columns that a caller may see.

import { trySchema } from "../lib/api.js";
import { plural } from "../lib/format.js";
import { useLoad } from "../lib/load.js";
import { html, useState } from "../lib/preact.js";
import { Field, Form } from "../parts/form.js";
import { Card } from "../parts/shell.js";
import { Empty, Loaded } from "../parts/states.js";
import { RefusalNotice } from "../parts/verdicts.js";

/** @import { Caller, Envelope, Schema, Table } from "../lib/types.js" */

/** @param {{caller: Caller, setSql: (sql: string) => void}} props */
export function SchemaBrowser({ caller, setSql }) {
  const [search, setSearch] = useState("");
  const schema = useLoad((signal) => trySchema({ ...caller, search: search || undefined }, signal), [search]);
  // Each search is a row in the trail, so it waits for Enter.
  /** @param {Record<string, string>} values */
  const find = (values) => setSearch(values.search ?? "");

  /** @param {Envelope<Schema>} envelope */
  const show = ({ data, refusal }) => {
    if (!data) return html`<div class="padded"><${RefusalNotice} refusal=${refusal} /></div>`;
    if (!data.tables.length) return html`<${Empty} title="No tables">${search ? "Try another word." : "None is in this caller's scope."}<//>`;
    return html`
      <div class="tables">
        ${data.tables.map((table) => html`
          <${TableEntry} key=${fullName(table)} table=${table} onQuery=${() => setSql(firstRows(table, data.engine))} />`)}
      </div>
      ${!!data.more_tables?.length && html`<p class="pager muted">Search to find ${plural(data.more_tables.length, "more table")}.</p>`}`;
  };
  return html`
    <${Card} title="Schema">
      <${Form} class="padded" onSubmit=${find} onChange=${find}>
        <${Field} label="Search the schema" name="search" type="search" placeholder="A table or column, then Enter" />
      <//>
      <${Loaded} load=${schema} show=${show} />
    <//>`;
}

/** @param {{table: Table, onQuery: () => void}} props */
function TableEntry({ table, onQuery }) {
  const about = table.description ?? table.comment;
  return html`
    <details>
      <summary><bdi>${fullName(table)}</bdi> ${table.kind !== "table" && html`<small>${table.kind}</small>`}</summary>
      ${about && html`<p class="muted">${about}</p>`}
      <ul>
        ${table.columns?.map((column) => html`
          <li title=${column.description ?? column.comment}>
            <code>${column.name}</code>
            ${column.sensitive && html`<span class="badge warn">sensitive</span>`}
            <small class="push">${column.type}</small>
          </li>`)}
      </ul>
      <button class="small" onClick=${onQuery}>Query this table</button>
    </details>`;
}

/** @param {Table} table */
const fullName = ({ schema, name }) => (schema ? `${schema}.${name}` : name);

/**
 * It names the columns, since a `*` is refused where it would cover hidden ones.
 * @param {Table} table
 * @param {string} engine
 */
function firstRows({ schema, name, columns = [] }, engine) {
  const mark = ["mysql", "bigquery"].includes(engine) ? "`" : '"';
  const quote = (/** @type {string} */ name) => mark + name.replaceAll(mark, mark + mark) + mark;
  const list = columns.map((column) => quote(column.name)).join(", ") || "*";
  const source = schema ? `${quote(schema)}.${quote(name)}` : quote(name);
  return engine === "sqlserver" ? `SELECT TOP 20 ${list}\nFROM ${source}` : `SELECT ${list}\nFROM ${source}\nLIMIT 20`;
}
