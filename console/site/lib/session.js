// The admin token. It is kept for this tab only.

import { Shared } from "./shared.js";

const KEY = "sqlcordon.token";

export const session = new Shared({ token: sessionStorage.getItem(KEY), wasRefused: false });

/** @param {string} token */
export function signIn(token) {
  // `fetch` throws on other characters in a header, which would read as a network fault.
  if (!/^[!-~]+$/.test(token)) return signOut({ wasRefused: true });
  sessionStorage.setItem(KEY, token);
  session.set({ token, wasRefused: false });
}

export function signOut({ wasRefused = false } = {}) {
  sessionStorage.removeItem(KEY);
  session.set({ token: null, wasRefused });
}
