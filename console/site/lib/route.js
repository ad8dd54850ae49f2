// The page and its filters live in the hash, as in #/trail?org=acme, so that every view has a link.

import { signIn } from "./session.js";
import { Shared } from "./shared.js";

/** @typedef {Record<string, string | undefined>} Query */

export const route = new Shared({ page: "live", query: /** @type {Query} */ ({}) });

export function followAddress() {
  addEventListener("hashchange", readAddress);
  readAddress();
}

function readAddress() {
  if (location.hash.startsWith("#token=")) {
    const token = location.hash.slice("#token=".length);
    history.replaceState(null, "", link(route.value.page, route.value.query));
    signIn(token);
  }
  const [, page, search] = /^#?\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  route.set({ page: page || "live", query: Object.fromEntries(new URLSearchParams(search)) });
}

/**
 * The part of an address from its question mark, without the values that are empty.
 * @param {Record<string, string | number | null | undefined>} query
 */
export function queryString(query) {
  const pairs = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

/**
 * @param {string} page
 * @param {Record<string, string | null | undefined>} [query]
 */
export function link(page, query = {}) {
  return `#/${page}${queryString(query)}`;
}

/**
 * A link to the present view, with some of its filters changed.
 * @param {Query} changes
 */
export function linkWith(changes) {
  return link(route.value.page, { ...route.value.query, ...changes });
}

/**
 * Follows a link at once, so that the next event already sees the new view.
 * @param {string} target
 */
export function go(target, { replace = false } = {}) {
  if (replace || target === location.hash) history.replaceState(null, "", target);
  else history.pushState(null, "", target);
  readAddress();
}
