// A value that lives outside the components, and redraws those that read it.

import { useLayoutEffect, useState } from "./preact.js";

/** @template T */
export class Shared {
  /** @type {Set<(value: T) => void>} */
  readers = new Set();

  /** @param {T} value */
  constructor(value) {
    this.value = value;
  }

  /** @param {T} value */
  set(value) {
    this.value = value;
    for (const reader of this.readers) reader(value);
  }
}

/**
 * @template T
 * @param {Shared<T>} shared
 */
export function useShared(shared) {
  const [, redraw] = useState(shared.value);
  useLayoutEffect(() => {
    shared.readers.add(redraw);
    return () => void shared.readers.delete(redraw);
  }, [shared]);
  return shared.value;
}
