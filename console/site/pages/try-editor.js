import { tryQuery } from "../lib/api.js";
import { parseField } from "../lib/json.js";
import { useAction } from "../lib/load.js";
import { html, useLayoutEffect, useState } from "../lib/preact.js";
import { go, linkWith } from "../lib/route.js";
import { Field, Form } from "../parts/form.js";
import { Empty, Problem, Waiting } from "../parts/states.js";
import { Result } from "./try-result.js";

/** @import { Caller, Envelope, Rows } from "../lib/types.js" */

/** @param {{caller: () => Caller, callerKey: string, sql: string, params?: string, setSql: (sql: string) => void}} props */
export function Editor({ caller, callerKey, sql, params, setSql }) {
  const { start, cancel, isBusy, error } = useAction();
  const [envelope, setEnvelope] = useState(/** @type {Envelope<Rows> | null} */ (null));
  // One caller's rows must not stay on the screen under another's name.
  useLayoutEffect(() => {
    cancel();
    setEnvelope(null);
  }, [callerKey]);

  /** @param {Record<string, string>} values */
  const run = ({ sql = "", params }) => start(async (signal) => {
    setEnvelope(null);
    go(linkWith({ sql, params }), { replace: true });
    setEnvelope(await tryQuery({ ...caller(), sql, params: parseField(params, "params") }, signal));
  });
  return html`
    <div class="stack">
      <${Form} class="card padded stack tight editor" error=${error} onSubmit=${run} onKeyDown=${submitOnShortcut}>
        <${Field} tag="textarea" label="SQL" name="sql" rows="6" required value=${sql} onText=${setSql} placeholder="SELECT …" />
        <div class="actions bottom">
          <${Field} label="Parameters" name="params" value=${params} placeholder='[7, "text"]' />
          <small class="push">Ctrl or ⌘ + Enter</small>
          ${isBusy && html`<button type="button" onClick=${cancel}>Cancel</button>`}
          <button class="primary" aria-disabled=${isBusy}>Run</button>
        </div>
      <//>
      <${Problem} error=${error} />
      ${envelope && html`<${Result} envelope=${envelope} />`}
      ${isBusy && html`<div class="card"><${Waiting}>Running…<//></div>`}
      ${!envelope && !isBusy && !error && html`
        <div class="card"><${Empty} title="Run a statement">Write one, or open a table in the schema to start from.<//></div>`}
    </div>`;
}

/** @param {KeyboardEvent & {currentTarget: HTMLFormElement}} event */
function submitOnShortcut(event) {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  event.currentTarget.requestSubmit();
}
