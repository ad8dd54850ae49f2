// Forms and their fields. A field holds its own text, and follows `value` only when that changes.

import { listOrgs } from "../lib/api.js";
import { useLoad } from "../lib/load.js";
import { html, useLayoutEffect, useRef, useState } from "../lib/preact.js";

/** @import { Children } from "../lib/preact.js" */
/** @typedef {(values: Record<string, string>) => void} Handler */
/** @typedef {{label: string, name: string, value?: string, hint?: string, [attribute: string]: unknown}} FieldProps */

const TYPING_PAUSE_MS = 200;

/**
 * @param {object} props
 * @param {Handler} props.onSubmit
 * @param {Handler} [props.onChange] Called when a field is left with a new value.
 * @param {import("../lib/types.js").Failure} [props.error] Its field is marked.
 * @param {string} [props.class]
 * @param {Children} props.children
 */
export function Form({ onSubmit, onChange, error, children, ...rest }) {
  const form = useRef(/** @type {HTMLFormElement | null} */ (null));
  useLayoutEffect(() => markField(form.current, error?.field), [error]);

  const values = () => Object.fromEntries([...new FormData(form.current ?? undefined)].map(([name, value]) => [name, String(value)]));
  /** @param {Event} event */
  const submit = (event) => {
    event.preventDefault();
    onSubmit(values());
  };
  return html`
    <form ref=${form} autocomplete="off" onSubmit=${submit} onChange=${() => onChange?.(values())} ...${rest}>${children}</form>`;
}

/**
 * @param {HTMLFormElement | null} form
 * @param {string} [path] Such as `limits.timeout`, which is in the field `limits`.
 */
function markField(form, path = "") {
  const field = form?.elements.namedItem(path) ?? form?.elements.namedItem(path.split(/[.[]/)[0] ?? "");
  if (!(field instanceof HTMLElement)) return undefined;
  field.closest("details")?.setAttribute("open", "");
  field.setAttribute("aria-invalid", "true");
  field.focus();
  return () => field.removeAttribute("aria-invalid");
}

/** @param {FieldProps & {tag?: string, children?: Children, onText?: (text: string) => void}} props */
export function Field({ label, hint, value = "", tag = "input", onText, children, ...rest }) {
  const control = useRef(/** @type {HTMLInputElement | null} */ (null));
  useLayoutEffect(() => {
    if (control.current && control.current.value !== value) control.current.value = value;
  }, [value]);
  const typed = () => onText?.(control.current?.value ?? "");
  return html`
    <label class="field">
      <span>${label}</span>
      <${tag} ref=${control} aria-label=${label} aria-description=${hint} spellcheck=${false} onInput=${typed} ...${rest}>
        ${children}
      <//>
      ${hint && html`<small>${hint}</small>`}
    </label>`;
}

/** @param {FieldProps & {options: (string | [value: string, label: string])[]}} props */
export function Select({ options, ...rest }) {
  const pairs = options.map((option) => (typeof option === "string" ? [option, option] : option));
  // A link or a stored setting may hold a value that is not on offer. It must not silently become another.
  if (rest.value && !pairs.some(([value]) => value === rest.value)) pairs.push([rest.value, rest.value]);
  return html`
    <${Field} tag="select" ...${rest}>
      ${pairs.map(([value, label]) => html`<option key=${value} value=${value}>${label}</option>`)}
    <//>`;
}

/**
 * A field that reports its text when the typing pauses.
 * @param {FieldProps & {onSearch: (text: string) => void}} props
 */
export function SearchField({ onSearch, value = "", ...rest }) {
  const timer = useRef(0);
  useLayoutEffect(() => () => clearTimeout(timer.current), []);
  /** @param {string} text */
  const wait = (text) => {
    clearTimeout(timer.current);
    timer.current = setTimeout(() => onSearch(text), TYPING_PAUSE_MS);
  };
  return html`<${Field} type="search" value=${value} onText=${wait} ...${rest} />`;
}

/**
 * Suggests names from the host, since there may be too many to list. A page has one of these at most.
 * @param {{value?: string, placeholder?: string}} props
 */
export function OrgField(props) {
  const [search, setSearch] = useState("");
  const { data } = useLoad((signal) => listOrgs({ search, limit: 20 }, signal), [search]);
  return html`
    <${SearchField} label="Organisation" name="org" type="text" list="orgs" onSearch=${setSearch} ...${props} />
    <datalist id="orgs">${data?.orgs.map(({ name }) => html`<option key=${name} value=${name} />`)}</datalist>`;
}
