import { html } from "../lib/preact.js";

const PATHS = {
  live: "M2 10h3.5L8 4l4 12 2.5-6H18",
  trail: "M7 5h10M7 10h10M7 15h10M3 5h.1M3 10h.1M3 15h.1",
  usage: "M3 3v14h14M7.5 13.5V10M11.5 13.5V5.5M15.5 13.5V8",
  tenants: "M4 17V3h8v14M12 8h4v9M2 17h16M7 7h2M7 10h2M7 13h2",
  try: "M4 5.5l4.5 4.5L4 14.5M10.5 15H16",
  theme: "M16.5 11.5A6.8 6.8 0 1 1 8.5 3.5a5.8 5.8 0 0 0 8 8z",
  leave: "M8 3H4v14h4M13 6l4 4-4 4M17 10H8",
  close: "M5 5l10 10M15 5L5 15",
};

/** @param {{name: keyof typeof PATHS}} props */
export function Icon({ name }) {
  return html`<svg class="icon" viewBox="0 0 20 20" aria-hidden="true"><path d=${PATHS[name]} /></svg>`;
}
