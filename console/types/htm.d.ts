// htm's standalone module bundles Preact and its hooks, and has no types of its own.
export { html } from "htm/preact";
export { render } from "preact";
export * from "preact/hooks";
