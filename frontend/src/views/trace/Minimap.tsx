import type { RefObject } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { useColors } from "../../ui";
import type { Range, Source } from "./model";
import { prepareCanvas } from "./timeline/painter";
import { applyWheel } from "./timeline/pointer";
import type { Viewport } from "./timeline/viewport";
import { useSize } from "./useSize";

const GRIP_PIXELS = 5;
const LEAST_WINDOW_PIXELS = 2;

type Grip = "start" | "end" | "window" | "new";
const CURSORS: Record<Grip, string> = {
  start: "ew-resize",
  end: "ew-resize",
  window: "grab",
  new: "crosshair",
};

function transform(element: RefObject<HTMLElement | null>, value: string): void {
  (element.current as HTMLElement).style.transform = value;
}

/** The whole trace, with the window as a frame that can be dragged, resized and drawn anew. */
export function Minimap({ view, source }: { view: Viewport; source: Source }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const before = useRef<HTMLDivElement>(null);
  const frame = useRef<HTMLDivElement>(null);
  const after = useRef<HTMLDivElement>(null);
  const drag = useRef<{ grip: Grip; time: number; x: number; window: Range } | null>(null);
  const { width, height } = useSize(canvas);
  const colors = useColors();
  const { bounds } = view;
  const scale = width / (bounds.end - bounds.start);
  const xOf = (time: number) => (time - bounds.start) * scale;

  useLayoutEffect(() => {
    const context = prepareCanvas(canvas.current as HTMLCanvasElement, width, height, colors.ui.surface);
    const { host_activity, device_activity, end_ns } = source.outline;
    const rows = [
      { shares: host_activity, color: colors.category("operator") },
      { shares: device_activity, color: colors.hue("green") },
    ].filter(({ shares }) => shares.length);
    const rowHeight = height / rows.length;
    rows.forEach(({ shares, color }, row) => {
      context.fillStyle = color;
      const edge = (i: number) => Math.floor(xOf((i * end_ns) / shares.length));
      shares.forEach((share, i) => {
        const bar = Math.ceil(share * (rowHeight - 2));
        context.fillRect(edge(i), (row + 1) * rowHeight - bar, Math.max(1, edge(i + 1) - edge(i)), bar);
      });
    });
    // Transforms, because moving or resizing a box would lay the page out again in every frame.
    const follow = () => {
      const [left, length] = [xOf(view.start), Math.max(view.length * scale, LEAST_WINDOW_PIXELS)];
      transform(before, `translateX(${Math.round(left) - width}px)`);
      transform(frame, `translateX(${left}px) scaleX(${length / width})`);
      transform(after, `translateX(${Math.round(left + length)}px)`);
    };
    follow();
    return view.subscribe(follow);
  }, [view, source, width, height, colors]);

  const pointOf = (event: MouseEvent) => {
    const x = event.clientX - (canvas.current as HTMLElement).getBoundingClientRect().left;
    return { x, time: bounds.start + Math.max(0, Math.min(x, width)) / scale };
  };
  const gripAt = (x: number): Grip => {
    const [left, right] = [xOf(view.start), xOf(view.end)];
    if (x < left - GRIP_PIXELS || x > right + GRIP_PIXELS || right - left > width - 1) return "new";
    if (right - left < 3 * GRIP_PIXELS) return "window";
    return x < left + GRIP_PIXELS ? "start" : x > right - GRIP_PIXELS ? "end" : "window";
  };
  const onMove = (event: PointerEvent) => {
    const { x, time } = pointOf(event);
    if (!drag.current) {
      (event.currentTarget as HTMLElement).style.cursor = CURSORS[gripAt(x)];
      return;
    }
    const { grip, window } = drag.current;
    const shift = time - drag.current.time;
    const fixed = grip === "start" ? window.end : grip === "end" ? window.start : drag.current.time;
    if (grip === "window") view.set({ start: window.start + shift, end: window.end + shift });
    else if (Math.abs(x - xOf(fixed)) > 2)
      view.set({ start: Math.min(fixed, time), end: Math.max(fixed, time) });
  };
  const onUp = (event: PointerEvent) => {
    const { x, time } = pointOf(event);
    const isClick = drag.current?.grip === "new" && Math.abs(x - drag.current.x) <= 2;
    if (isClick) view.glide({ start: time - view.length / 2, end: time + view.length / 2 });
    drag.current = null;
  };

  return (
    <div
      class="trace-minimap"
      role="img"
      aria-label="Minimap: host events above, device utilisation below"
      onPointerDown={(event) => {
        const point = pointOf(event);
        drag.current = { ...point, grip: gripAt(point.x), window: { start: view.start, end: view.end } };
        event.currentTarget.setPointerCapture(event.pointerId);
      }}
      onPointerMove={onMove}
      onPointerUp={onUp}
      onPointerCancel={() => {
        drag.current = null;
      }}
      onWheel={(event) => applyWheel(event, view, view.width / 2)}
    >
      <canvas ref={canvas} />
      <div ref={before} class="trace-minimap-before" />
      <div ref={frame} class="trace-minimap-window" />
      <div ref={after} class="trace-minimap-after" />
    </div>
  );
}
