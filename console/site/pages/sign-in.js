import { html } from "../lib/preact.js";
import { signIn } from "../lib/session.js";
import { Field, Form } from "../parts/form.js";

/** @param {{wasRefused: boolean}} props */
export function SignIn({ wasRefused }) {
  /** @param {Record<string, string>} values */
  const submit = ({ token = "" }) => signIn(token.trim());
  return html`
    <main class="sign-in">
      <${Form} class="card stack" onSubmit=${submit}>
        <span class="brand"><img src="/logo.svg" alt="" />sqlcordon</span>
        <h1>Sign in to the console</h1>
        ${wasRefused && html`
          <p class="notice bad" role="alert">The host did not accept that token. It may have expired, or be from an earlier run.</p>`}
        <${Field} label="Admin token" name="token" type="password" autocomplete="current-password" required autofocus />
        <button class="primary">Sign in</button>
        <p class="muted">
          Use a token from <code>[admin] tokens</code> in the config file. If that lists none, open the link that the host logged when it started.
        </p>
      <//>
    </main>`;
}
