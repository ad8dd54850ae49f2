// One organisation.

import { changeOrg, findOrg } from "../lib/api.js";
import { asText } from "../lib/format.js";
import { useLoad } from "../lib/load.js";
import { html, useState } from "../lib/preact.js";
import { link } from "../lib/route.js";
import { ActionDialog } from "../parts/dialog.js";
import { QuotaCard } from "../parts/meter.js";
import { Card, Facts, PageHead } from "../parts/shell.js";
import { Empty, Loaded } from "../parts/states.js";
import { TenantForm } from "./tenant-form.js";
import { Tokens } from "./tenant-tokens.js";

/** @import { Host, Org, Settings } from "../lib/types.js" */

/** @param {{isSuspended?: boolean}} props */
export function Standing({ isSuspended }) {
  return isSuspended ? html`<span class="badge bad">suspended</span>` : html`<span class="badge good">active</span>`;
}

/** @param {{name: string, host: Host}} props */
export function Tenant({ name, host }) {
  const org = useLoad((signal) => findOrg(name, signal), [name]);
  /** @param {Org | null} found */
  const show = (found) => found
    ? html`<${Details} org=${found} host=${host} reload=${org.reload} />`
    : html`<${Empty} title="There is no such organisation">It may have been deleted. The trail <a href=${link("trail", { org: name })}>keeps its calls</a>.<//>`;
  return html`<a class="back" href="#/tenants">← All tenants</a><${Loaded} load=${org} show=${show} />`;
}

/** @param {{org: Org, host: Host, reload: () => void}} props */
function Details({ org, host, reload }) {
  const [dialog, open] = useState(/** @type {"edit" | "suspend" | null} */ (null));
  const close = () => open(null);
  const changed = () => {
    close();
    reload();
  };
  const { suspended } = org.settings;
  /** @type {(page: string, label: string) => unknown} */
  const see = (page, label) => html`<a href=${link(page, { org: org.name })}>${label}</a>`;
  const about = html`<span class="actions links"><${Standing} isSuspended=${suspended} />
    ${see("live", "Live calls")}${see("trail", "Its trail")}${see("usage", "Its usage")}${see("try", "Try it")}</span>`;
  return html`
    <${PageHead} title=${org.name} about=${about}>
      ${org.source === "store" && html`
        <button onClick=${() => open("edit")}>Edit…</button>
        <button onClick=${() => open("suspend")}>${suspended ? "Resume…" : "Suspend…"}</button>`}
    <//>
    ${org.source === "file" && html`<p class="notice info">This organisation is in the config file, and is read-only here. Change it there.</p>`}
    <${QuotaCard} org=${org} />
    <${Card} title="Settings"><div class="padded"><${Facts} items=${facts(org.settings)} /></div><//>
    <${Tokens} org=${org} host=${host} reload=${reload} />
    ${dialog === "edit" && html`<${TenantForm} org=${org} host=${host} onSaved=${changed} onClose=${close} />`}
    ${dialog === "suspend" && html`<${SuspendDialog} name=${org.name} suspend=${!suspended} onDone=${changed} onClose=${close} />`}`;
}

/** @param {Settings} settings */
function facts({ plan, datasources, tools, rate, tier, quota, attributes, limits, scopes }) {
  /** @param {object | undefined} table */
  const pairs = (table) => table && Object.entries(table).map(([key, value]) => html`<code class="pair">${key} = ${asText(value)}</code>`);
  return [
    ["Plan", plan ?? "None"],
    ["Datasources", datasources ? datasources.join(", ") || "None" : plan ? "As in its plan" : "None"],
    ["Attributes", pairs(attributes)],
    ["Tools", tools && (tools.join(", ") || "None")],
    ["Rate", rate],
    ["Tier", tier],
    ["Quota", pairs(quota)],
    ["Limits", pairs(limits)],
    ["Scopes", pairs(scopes)],
  ];
}

/** @param {{name: string, suspend: boolean, onDone: () => void, onClose: () => void}} props */
function SuspendDialog({ name, suspend, onDone, onClose }) {
  const verb = suspend ? "Suspend" : "Resume";
  const act = () => changeOrg(name, { suspended: suspend }).then(onDone);
  return html`
    <${ActionDialog} title="${verb} ${name}?" verb=${verb} isHarmful=${suspend} act=${act} onClose=${onClose}>
      <p>${suspend ? "Its running calls are stopped, and new ones are refused. Its tokens and settings stay." : "Its tokens work again at once."}</p>
    <//>`;
}
