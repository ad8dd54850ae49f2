// Hooks for work that takes time and can fail.

import { useLayoutEffect, useRef, useState } from "./preact.js";

/** @import { Failure } from "./types.js" */

/**
 * @template T
 * @typedef {{data?: T, error?: Failure, isLoading: boolean, reload: () => void}} Load
 */

/**
 * Loads anew whenever `inputs` change. The last answer stays until the next one, so that a page does not flash.
 * @template T
 * @param {(signal: AbortSignal) => Promise<T>} load
 * @param {unknown[]} inputs
 * @param {{everyMs?: number}} [options] How often to load again, while the tab is in view.
 * @returns {Load<T>}
 */
export function useLoad(load, inputs, { everyMs } = {}) {
  const [state, setState] = useState(/** @type {Omit<Load<T>, "reload">} */ ({ isLoading: true }));
  const [round, setRound] = useState(0);

  useLayoutEffect(() => {
    const abort = new AbortController();
    const { signal } = abort;
    const run = async () => {
      const result = await settle(() => load(signal));
      if (signal.aborted) return;
      setState({ ...result, isLoading: false });
      // A hidden tab gets no animation frames.
      if (everyMs) setTimeout(() => requestAnimationFrame(() => signal.aborted || run()), everyMs);
    };
    setState(({ data }) => ({ data, isLoading: true }));
    run();
    return () => abort.abort();
  }, [...inputs, round, everyMs]);

  return { ...state, reload: () => setRound((round) => round + 1) };
}

/**
 * Work that the reader starts, one at a time. Its signal fires on `cancel`, and when the component goes away.
 * @returns {{start: (work: (signal: AbortSignal) => Promise<unknown>) => void, cancel: () => void, isBusy: boolean, error?: Failure}}
 */
export function useAction() {
  const [state, setState] = useState(/** @type {{isBusy: boolean, error?: Failure}} */ ({ isBusy: false }));
  const running = useRef(/** @type {AbortController | null} */ (null));
  const cancel = () => running.current?.abort();
  useLayoutEffect(() => cancel, []);

  /** @param {(signal: AbortSignal) => Promise<unknown>} work */
  async function start(work) {
    if (running.current) return;
    const { signal } = (running.current = new AbortController());
    setState({ isBusy: true });
    const { error } = await settle(() => work(signal));
    running.current = null;
    setState({ isBusy: false, error: signal.aborted ? undefined : error });
  }
  return { ...state, start, cancel };
}

/**
 * @template T
 * @param {() => Promise<T>} work
 * @returns {Promise<{data?: T, error?: Failure}>}
 */
async function settle(work) {
  try {
    return { data: await work() };
  } catch (error) {
    return { error: /** @type {Failure} */ (error) };
  }
}
