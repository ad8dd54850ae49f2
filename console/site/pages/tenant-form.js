// Creates an organisation, or edits one. The host checks the values.

import { changeOrg, createOrg } from "../lib/api.js";
import { html, useState } from "../lib/preact.js";
import { ActionDialog } from "../parts/dialog.js";
import { Field, Select } from "../parts/form.js";
import { changedSettings, toFields } from "./tenant-settings.js";

/** @import { Host, Org } from "../lib/types.js" */

/** @param {{org?: Org, host: Host, onSaved: (name: string) => void, onClose: () => void}} props */
export function TenantForm({ org, host, onSaved, onClose }) {
  const [fields] = useState(() => toFields(org?.settings ?? {}));
  /** @param {Record<string, string>} values */
  const save = async (values) => {
    const name = org?.name ?? values.name?.trim() ?? "";
    await (org ? changeOrg : createOrg)(name, changedSettings(fields, values));
    onSaved(name);
  };
  /** @type {(label: string, name: string, more?: object) => unknown} */
  const text = (label, name, more) => html`<${Field} label=${label} name=${name} value=${fields[name]} ...${more} />`;
  /** @type {(label: string, name: string, placeholder: string, hint: string) => unknown} */
  const json = (label, name, placeholder, hint) => text(label, name, { tag: "textarea", rows: 3, placeholder, hint });
  /** @type {(label: string, name: string, options: unknown[]) => unknown} */
  const select = (label, name, options) => html`<${Select} label=${label} name=${name} value=${fields[name]} options=${options} />`;
  const hasOverrides = Object.entries(fields).some(([name, value]) => value && !["plan", "datasources", "attributes", "quota.per"].includes(name));

  return html`
    <${ActionDialog} kind="wide" title=${org ? `Edit ${org.name}` : "New organisation"} verb=${org ? "Save" : "Create"} act=${save} onClose=${onClose}>
      ${!org && text("Name", "name", { required: true, pattern: "[\\p{L}\\p{N}][^\\/]*", hint: "It starts with a letter or a digit, and has no slash." })}
      <div class="fields">
        ${select("Plan", "plan", [["", "None"], ...host.plans])}
        ${text("Datasources", "datasources", { placeholder: "As in its plan", hint: `With commas, of: ${host.datasources.join(", ")}` })}
      </div>
      ${json("Attributes", "attributes", '{"tenant_id": 1}', "JSON: the values for row filters.")}
      <details open=${hasOverrides}>
        <summary>Settings that replace the plan's</summary>
        <div class="stack">
          <div class="fields">
            ${select("Quota per", "quota.per", ["hour", "day", "month"])}
            ${text("Calls", "quota.calls", { placeholder: "1000" })}
            ${text("Run time", "quota.run_time", { placeholder: "10m" })}
            ${text("Fuel", "quota.fuel")}
          </div>
          <div class="fields">
            ${text("Rate", "rate", { placeholder: "5/s or 100/min" })}
            ${select("Tier", "tier", [["", "As in its plan"], "warn", "recommend", "enforce"])}
            ${text("Tools", "tools", { placeholder: "As in its plan" })}
          </div>
          ${json("Limits", "limits", '{"timeout": "5s", "max_rows": 100}', "JSON, with the keys of [limits].")}
          ${json("Scopes", "scopes", '{"shop": {"tables": {"orders": "*"}}}', "JSON, by datasource.")}
        </div>
      </details>
    <//>`;
}
