// Lists, issues and revokes an organisation's tokens.

import { issueToken, revokeToken } from "../lib/api.js";
import { NONE } from "../lib/format.js";
import { html, useState } from "../lib/preact.js";
import { ActionDialog, Dialog } from "../parts/dialog.js";
import { Field, Select } from "../parts/form.js";
import { Card } from "../parts/shell.js";
import { CodeBlock } from "../parts/sql.js";
import { Empty } from "../parts/states.js";
import { Table } from "../parts/table.js";

/** @import { Host, Org, Token } from "../lib/types.js" */

/** @type {import("../parts/table.js").Column<Token>[]} */
const COLUMNS = [
  { title: "Name", kind: "grow", cell: (token) => html`<bdi class="line">${token.name ?? "Unnamed"}</bdi><small><code>${token.id}</code></small>` },
  { title: "User", cell: (token) => html`<bdi class="name">${token.user ?? NONE}</bdi>` },
  { title: "Role", cell: (token) => token.role ?? NONE },
  { title: "Expires", cell: ({ expires }) => html`${expires ?? "Never"} ${hasPassed(expires) && html`<span class="badge warn">expired</span>`}` },
];

/** @param {string | null} time */
const hasPassed = (time) => time !== null && Date.parse(time) < Date.now();

/** @param {{org: Org, host: Host, reload: () => void}} props */
export function Tokens({ org, host, reload }) {
  const [isIssuing, setIssuing] = useState(false);
  const [doomed, setDoomed] = useState(/** @type {Token | null} */ (null));
  const canChange = org.source === "store";

  /** @param {Token} token */
  const revoke = async (token) => {
    await revokeToken(org.name, token.id);
    setDoomed(null);
    reload();
  };
  // The list is read again only afterwards, so that a failure of that cannot take the secret off the screen.
  const issued = () => {
    setIssuing(false);
    reload();
  };
  /** @param {Token} token */
  const cell = (token) => html`<button class="small" onClick=${() => setDoomed(token)}>Revoke…</button>`;
  const columns = canChange ? [...COLUMNS, { title: "Actions", kind: "buttons", cell }] : COLUMNS;
  return html`
    <${Card} title="Tokens" aside=${canChange && html`<button class="small" onClick=${() => setIssuing(true)}>Issue a token…</button>`}>
      ${org.tokens.length
        ? html`<${Table} rows=${org.tokens} columns=${columns} id=${(/** @type {Token} */ token) => token.id} />`
        : html`<${Empty} title="No tokens">${canChange ? "Issue one" : "Add one to the config file"} for each agent that calls over HTTP.<//>`}
    <//>
    ${isIssuing && html`<${IssueDialog} org=${org.name} roles=${host.roles} onClose=${issued} />`}
    ${doomed && html`
      <${ActionDialog} title="Revoke ${doomed.name ?? doomed.id}?" verb="Revoke" isHarmful act=${() => revoke(doomed)} onClose=${() => setDoomed(null)}>
        <p>Its running calls are stopped, and it never works again.</p>
      <//>`}`;
}

/** @param {{org: string, roles: string[], onClose: () => void}} props */
function IssueDialog({ org, roles, onClose }) {
  const [secret, setSecret] = useState("");
  /** @param {Record<string, string>} values */
  const issue = async (values) => {
    const { token } = await issueToken(org, Object.fromEntries(Object.entries(values).filter(([, value]) => value)));
    setSecret(token);
  };
  if (secret) {
    return html`
      <${Dialog} title="The new token" onClose=${onClose}>
        <div class="stack">
          <p class="notice warn">Copy it now. It is not shown again, since the host keeps only its digest.</p>
          <${CodeBlock} title="Token" text=${secret} isPlain />
          <p class="muted">The agent sends it to <code>/mcp</code> as <code>Authorization: Bearer …</code></p>
          <div class="actions end"><button class="primary" onClick=${onClose}>Done</button></div>
        </div>
      <//>`;
  }
  return html`
    <${ActionDialog} title="Issue a token" verb="Issue" act=${issue} onClose=${onClose}>
      <${Field} label="Name" name="name" hint="The trail shows it beside each call. Every field is optional." />
      <div class="fields">
        <${Field} label="User" name="user" />
        <${Select} label="Role" name="role" options=${[["", "Default"], ...roles]} />
        <${Field} label="Expires (UTC)" name="expires" type="date" />
      </div>
    <//>`;
}
