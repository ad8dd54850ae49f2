// Modal dialogs. The browser's own element keeps the focus inside, and closes on Escape.

import { useAction } from "../lib/load.js";
import { html, useLayoutEffect, useRef } from "../lib/preact.js";
import { Form } from "./form.js";
import { Icon } from "./icon.js";
import { Problem } from "./states.js";

/** @import { Children } from "../lib/preact.js" */

/** @param {{title: string, kind?: "drawer" | "wide", onClose: () => void, children: Children}} props */
export function Dialog({ title, kind, onClose, children }) {
  const element = useRef(/** @type {HTMLDialogElement | null} */ (null));
  useLayoutEffect(() => {
    const dialog = element.current;
    dialog?.showModal();
    dialog?.querySelector("input")?.focus();
    // Closing, unlike removal, gives the focus back to what had it.
    return () => dialog?.close();
  }, []);

  /** @param {Event} event */
  const cancel = (event) => {
    event.preventDefault();
    onClose();
  };
  // A stray click beside a form must not lose what was typed.
  /** @param {Event} event */
  const leaveDrawer = (event) => kind === "drawer" && event.target === element.current && onClose();
  return html`
    <dialog ref=${element} class=${kind} aria-label=${title} onCancel=${cancel} onMouseDown=${leaveDrawer}>
      <div class="dialog-head">
        <h2>${title}</h2>
        <button class="quiet" aria-label="Close" onClick=${onClose}><${Icon} name="close" /></button>
      </div>
      <div class="dialog-body">${children}</div>
    </dialog>`;
}

/**
 * A dialog that does one thing. If that fails, it stays open and says why.
 * @param {object} props
 * @param {string} props.title
 * @param {string} props.verb
 * @param {"wide"} [props.kind]
 * @param {boolean} [props.isHarmful]
 * @param {(values: Record<string, string>) => Promise<unknown>} props.act
 * @param {() => void} props.onClose
 * @param {Children} props.children
 */
export function ActionDialog({ title, verb, kind, isHarmful, act, onClose, children }) {
  const { start, isBusy, error } = useAction();
  /** @param {Record<string, string>} values */
  const submit = (values) => start(() => act(values));
  return html`
    <${Dialog} title=${title} kind=${kind} onClose=${onClose}>
      <${Form} class="stack" error=${error} onSubmit=${submit}>
        ${children}
        <div class="dialog-foot">
          <${Problem} error=${error} />
          <div class="actions end">
            <button type="button" onClick=${onClose}>Cancel</button>
            <button class=${isHarmful ? "harmful" : "primary"} aria-disabled=${isBusy}>${verb}</button>
          </div>
        </div>
      <//>
    <//>`;
}
