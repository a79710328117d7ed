import { elementScroll, observeElementOffset, observeElementRect, Virtualizer } from "@tanstack/virtual-core";
import type { RefObject } from "preact";
import { useLayoutEffect, useReducer, useState } from "preact/hooks";

export const ROW_HEIGHT = 30;
/** Smaller tables are in the page whole, where the browser's own search finds every row. */
const VIRTUAL_FROM_ROWS = 100;

/** The rows to draw in a scrolling box, and the space that the others take above and below them. */
export function useVirtualRows(
  scroller: RefObject<HTMLElement | null>,
  count: number,
  getItemKey: (index: number) => string,
) {
  const [, refresh] = useReducer<number, void>((renders) => renders + 1, 0);
  const enabled = count > VIRTUAL_FROM_ROWS;
  const options = {
    count,
    enabled,
    getItemKey,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 12,
    initialRect: { width: 0, height: 20 * ROW_HEIGHT },
    useAnimationFrameWithResizeObserver: true,
    observeElementRect,
    observeElementOffset,
    scrollToFn: elementScroll,
    onChange: () => refresh(),
  };
  const [virtualizer] = useState(() => new Virtualizer<HTMLElement, HTMLElement>(options));
  virtualizer.setOptions(options);
  useLayoutEffect(() => virtualizer._didMount(), [virtualizer]);
  useLayoutEffect(() => virtualizer._willUpdate());

  if (!enabled) return { indexes: Array.from({ length: count }, (_, i) => i), above: 0, below: 0 };
  const items = virtualizer.getVirtualItems();
  return {
    indexes: items.map((item) => item.index),
    above: items[0]?.start ?? 0,
    below: virtualizer.getTotalSize() - (items.at(-1)?.end ?? 0),
    measure: virtualizer.measureElement,
  };
}
