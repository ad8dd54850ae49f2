// The frame around every page.

import { html, useRef } from "../lib/preact.js";
import { link } from "../lib/route.js";
import { signOut } from "../lib/session.js";
import { switchTheme } from "../lib/theme.js";
import { Icon } from "./icon.js";

/** @import { Children } from "../lib/preact.js" */

/** @param {{pages: {name: string, title: string}[], current: string, version?: string, children: Children}} props */
export function Shell({ pages, current, version, children }) {
  const main = useRef(/** @type {HTMLElement | null} */ (null));
  return html`
    <div class="shell">
      <button class="skip" onClick=${() => main.current?.focus()}>Skip to the page</button>
      <header class="side">
        <a class="brand" href="#/live"><img src="/logo.svg" alt="" />sqlcordon</a>
        <nav aria-label="Pages">
          ${pages.map(({ name, title }) => html`
            <a href=${link(name)} aria-current=${name === current ? "page" : undefined}><${Icon} name=${name} />${title}</a>`)}
        </nav>
        <div class="side-foot">
          <button class="quiet" onClick=${switchTheme}><${Icon} name="theme" /><span>Light or dark</span></button>
          <button class="quiet" onClick=${() => signOut()}><${Icon} name="leave" /><span>Sign out</span></button>
          ${version && html`<small>Version ${version}</small>`}
        </div>
      </header>
      <main ref=${main} tabindex="-1">${children}</main>
    </div>`;
}

/** @param {{title: Children, about: Children, children?: Children}} props */
export function PageHead({ title, about, children }) {
  return html`
    <div class="page-head">
      <div><h1>${title}</h1><p class="muted">${about}</p></div>
      <div class="actions">${children}</div>
    </div>`;
}

/** @param {{title: string, aside?: Children, children: Children}} props */
export function Card({ title, aside, children }) {
  return html`
    <section class="card" aria-label=${title}>
      <div class="card-head"><h2>${title}</h2>${aside}</div>
      ${children}
    </section>`;
}

/** @param {{items: [label: string, value: string, note?: string][]}} props */
export function Figures({ items }) {
  return html`
    <dl class="figures">
      ${items.map(([label, value, note]) => html`
        <div class="card"><dt>${label}</dt><dd>${value} ${note && html`<small>${note}</small>`}</dd></div>`)}
    </dl>`;
}

/**
 * Labelled values. Those that are missing are left out.
 * @param {{items: [label: string, value: Children][]}} props
 */
export function Facts({ items }) {
  const known = items.filter(([, value]) => value);
  return html`<dl class="facts">${known.map(([label, value]) => html`<div><dt>${label}</dt><dd>${value}</dd></div>`)}</dl>`;
}
