import { useEffect, useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { getUrl, setUrl, useUrlValue } from "../../ui";
import { parseRange, type Source } from "./model";
import { Viewport } from "./timeline/viewport";

const WRITE_AFTER_MS = 150;

/** The window, in step with `from` and `to` in the URL. Without those it shows the chosen step, or all. */
export function useViewport(sources: readonly Source[], selected: Source): Viewport {
  const start = Math.min(...sources.map(({ offset }) => offset));
  const end = Math.max(...sources.map(({ offset, outline }) => offset + outline.end_ns + 1));
  const view = useMemo(() => new Viewport({ start, end }), [start, end]);
  const from = useUrlValue("from");
  const to = useUrlValue("to");
  const written = useRef("");
  const { from_ns, to_ns, end_ns } = selected.outline;
  const isWhole = from_ns === 0 && to_ns >= end_ns;
  const home = isWhole ? view.bounds : view.around({ start: from_ns, end: to_ns }, 0.96);

  useLayoutEffect(() => {
    if (written.current !== `${from} ${to}`) view.set(parseRange(from, to) ?? home, false);
    written.current = "";
  }, [view, from, to]);

  const step = isWhole ? "" : `${from_ns} ${to_ns}`;
  const shownStep = useRef(step);
  useEffect(() => {
    if (shownStep.current !== step) view.glide(home);
    shownStep.current = step;
  }, [step]);

  useLayoutEffect(() => {
    let timer = 0;
    const write = () => {
      const patch = { from: String(Math.round(view.start)), to: String(Math.round(view.end)) };
      if (patch.from === getUrl().from && patch.to === getUrl().to) return;
      written.current = `${patch.from} ${patch.to}`;
      setUrl(patch, { replace: true });
    };
    const unsubscribe = view.subscribe((moved) => {
      clearTimeout(timer);
      if (moved) timer = window.setTimeout(write, WRITE_AFTER_MS);
    });
    return () => {
      unsubscribe();
      clearTimeout(timer);
      view.stop();
    };
  }, [view]);

  return view;
}
