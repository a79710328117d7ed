import { useEffect, useState } from "preact/hooks";
import { getJson } from "../api/client";
import type { Runs } from "../state/selection";

const REFRESH_MS = 5000;
const SCANNING_REFRESH_MS = 500;

/** The logdir's runs, refreshed while the tab is in view and by TensorBoard's reload button. */
export function useRunList(): { listing?: Runs; error?: Error; reload(): void } {
  const [listing, setListing] = useState<Runs>();
  const [error, setError] = useState<Error>();
  const [reloads, setReloads] = useState(0);
  const reload = () => setReloads((count) => count + 1);
  if (window.frameElement) Object.assign(window.frameElement, { reload });

  // A reload starts the cycle again.
  useEffect(() => {
    const controller = new AbortController();
    const { signal } = controller;
    let timer: number;
    const refresh = async () => {
      let delay = REFRESH_MS;
      try {
        const next = await getJson<Runs>("runs", {}, { signal });
        setListing((last) => (JSON.stringify(last) === JSON.stringify(next) ? last : next));
        setError(undefined);
        if (next.scanning) delay = SCANNING_REFRESH_MS;
      } catch (error) {
        if (signal.aborted) return;
        setError(error as Error);
      }
      timer = window.setTimeout(refreshInView, delay);
    };
    const refreshInView = () => {
      // Behind another of TensorBoard's tabs, the frame has no height.
      if (document.hidden || !window.innerHeight)
        timer = window.setTimeout(refreshInView, SCANNING_REFRESH_MS);
      else refresh();
    };
    refresh();
    return () => {
      controller.abort();
      clearTimeout(timer);
    };
  }, [reloads]);

  return { listing, error, reload };
}
