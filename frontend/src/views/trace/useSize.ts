import type { RefObject } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";

/** Lengths in pixels, as a style. */
export function pixels(lengths: Record<string, number>): Record<string, string> {
  return Object.fromEntries(Object.entries(lengths).map(([property, length]) => [property, `${length}px`]));
}

/** An element's inner size, kept up to date. While it is hidden, the last one stays. */
export function useSize(element: RefObject<HTMLElement | null>): { width: number; height: number } {
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const target = element.current as HTMLElement;
    const measure = () => {
      const { clientWidth: width, clientHeight: height } = target;
      if (width) setSize((old) => (old.width === width && old.height === height ? old : { width, height }));
    };
    const observer = new ResizeObserver(measure);
    observer.observe(target);
    measure();
    return () => observer.disconnect();
  }, [element]);
  return size;
}
