// Runs SQL as any caller would, with that caller's scope and limits.

import { tryDatasources } from "../lib/api.js";
import { parseField } from "../lib/json.js";
import { useLoad } from "../lib/load.js";
import { html, useLayoutEffect, useState } from "../lib/preact.js";
import { go, linkWith } from "../lib/route.js";
import { Field, Form, OrgField, Select } from "../parts/form.js";
import { PageHead } from "../parts/shell.js";
import { Empty, Loaded } from "../parts/states.js";
import { Editor } from "./try-editor.js";
import { SchemaBrowser } from "./try-schema.js";

/** @import { Caller, Datasource, PageProps } from "../lib/types.js" */

const OPERATOR = "default";

/** @param {PageProps} props */
export function Try({ query, host }) {
  const { org, user, role, attributes } = query;
  // A link fills the editor, and never runs what it holds.
  const [sql, setSql] = useState(query.sql ?? "");
  useLayoutEffect(() => setSql(query.sql ?? ""), [query.sql]);

  /** @returns {Caller} */
  const identity = () => ({ org: org || OPERATOR, user, role, attributes: parseField(attributes, "attributes") });
  /** @param {AbortSignal} signal */
  const load = async (signal) => {
    const caller = identity();
    return { caller, ...(await tryDatasources(caller, signal)) };
  };
  const access = useLoad(load, [org, user, role, attributes]);
  const datasources = access.data?.datasources ?? [];
  const datasource = (datasources.find(({ name }) => name === query.datasource) ?? datasources[0])?.name;

  /** @param {{caller: Caller, datasources: Datasource[]}} answer */
  const show = (answer) => {
    if (!datasource) return html`<div class="card"><${Empty} title="This caller has no datasource">Give its organisation, plan or role one.<//></div>`;
    const caller = { ...answer.caller, datasource };
    // The editor asks the form who calls, since this answer may still be the one for the caller before.
    return html`
      <div class="workbench">
        <${Editor} caller=${() => ({ ...identity(), datasource })} callerKey=${JSON.stringify([org, user, role, attributes, datasource])}
          sql=${sql} params=${query.params} setSql=${setSql} />
        <${SchemaBrowser} key=${JSON.stringify(caller)} caller=${caller} setSql=${setSql} />
      </div>`;
  };
  /** @param {Record<string, string>} values */
  const apply = (values) => go(linkWith(values), { replace: true });
  return html`
    <${PageHead} title="Try it as" about="See what a caller sees. These calls are in the trail, and use none of the tenant's quota." />
    <${Form} class="filters" error=${access.error} onSubmit=${apply} onChange=${apply}>
      <${OrgField} value=${org} placeholder="The operator" />
      <${Field} label="User" name="user" value=${user} placeholder="None" />
      <${Select} label="Role" name="role" value=${role} options=${[["", "Default"], ...host.roles]} />
      <${Field} label="Further attributes" name="attributes" value=${attributes} placeholder='{"region": "eu"}' />
      <${Select} label="Datasource" name="datasource" value=${datasource} disabled=${!datasource}
        options=${datasources.map(({ name, engine }) => [name, `${name} (${engine})`])} />
      <button hidden>Apply</button>
    <//>
    <${Loaded} load=${access} show=${show} />`;
}
