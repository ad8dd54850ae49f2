// Finds organisations. With `org` in the address, it shows that one.

import { listOrgs } from "../lib/api.js";
import { asText, cut, NONE, plural } from "../lib/format.js";
import { useLoad } from "../lib/load.js";
import { html, useState } from "../lib/preact.js";
import { go, link } from "../lib/route.js";
import { SearchField } from "../parts/form.js";
import { PageHead } from "../parts/shell.js";
import { Empty, Loaded } from "../parts/states.js";
import { Pager, Table } from "../parts/table.js";
import { Standing, Tenant } from "./tenant.js";
import { TenantForm } from "./tenant-form.js";

/** @import { ListedOrg, PageProps } from "../lib/types.js" */

const PAGE_SIZE = 50;

/** @param {{name: string}} org */
const target = ({ name }) => link("tenants", { org: name });

/** @type {import("../parts/table.js").Column<ListedOrg>[]} */
const COLUMNS = [
  { title: "Name", cell: (org) => html`<a class="name" href=${target(org)}>${org.name}</a>` },
  { title: "Status", cell: (org) => html`<${Standing} isSuspended=${org.suspended} />` },
  { title: "Plan", cell: (org) => org.plan ?? NONE },
  { title: "Kept in", cell: (org) => (org.source === "file" ? "Config file" : "Store") },
  { title: "Attributes", kind: "grow", cell: (org) => html`<code class="line muted">${cut(attributes(org), 200) || NONE}</code>` },
];

/** @param {ListedOrg} org */
function attributes(org) {
  return Object.entries(org.attributes ?? {}).map(([name, value]) => `${name} = ${asText(value)}`).join(", ");
}

/** @param {PageProps} props */
export function Tenants({ query, host }) {
  return query.org ? html`<${Tenant} key=${query.org} name=${query.org} host=${host} />` : html`<${List} query=${query} host=${host} />`;
}

/** @param {PageProps} props */
function List({ query: { search, after }, host }) {
  const page = useLoad((signal) => listOrgs({ search, after, limit: PAGE_SIZE }, signal), [search, after]);
  const [isCreating, setCreating] = useState(false);
  /** @param {string} search */
  const find = (search) => go(link("tenants", { search }), { replace: true });

  /** @param {{orgs: ListedOrg[], next: string | null}} answer */
  const show = ({ orgs, next }) => {
    if (!orgs.length && (search || after)) return html`<${Empty} title="No organisation matches">Try a shorter part of its name.<//>`;
    if (!orgs.length) return html`<${Empty} title="No organisations yet">Each agent or customer gets one, with tokens of its own.<//>`;
    return html`
      <${Table} rows=${orgs} columns=${COLUMNS} id=${target} target=${target} />
      <${Pager} key=${search} name="after" cursor=${after} next=${next} labels=${["First", "Previous", "Next"]}>
        ${plural(orgs.length, "organisation")}${next ? ", and there are more" : ""}
      <//>`;
  };
  return html`
    <${PageHead} title="Tenants" about="Organisations, their settings and their tokens.">
      <div class="actions bottom">
        <${SearchField} label="Find" name="search" value=${search} placeholder="Part of a name" onSearch=${find} />
        <button class="primary" disabled=${!host.has_store} onClick=${() => setCreating(true)}>New organisation</button>
      </div>
    <//>
    ${!host.has_store && html`
      <p class="notice info">This host has no store. To create organisations here, add <code>[store]</code> to the config file and restart it.</p>`}
    <div class="card"><${Loaded} load=${page} show=${show} /></div>
    ${isCreating && html`
      <${TenantForm} host=${host} onSaved=${(/** @type {string} */ name) => go(target({ name }))} onClose=${() => setCreating(false)} />`}`;
}
