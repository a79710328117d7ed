import { useLayoutEffect, useRef } from "preact/hooks";
import { type Colors, useColors } from "../../ui";
import type { Range, Source } from "./model";
import { prepareCanvas } from "./timeline/painter";
import { applyWheel } from "./timeline/pointer";
import type { Viewport } from "./timeline/viewport";
import { useSize } from "./useSize";

const GRIP_PIXELS = 5;
const LEAST_WINDOW_PIXELS = 4;

type Grip = "start" | "end" | "window" | "new";
const CURSORS: Record<Grip, string> = {
  start: "ew-resize",
  end: "ew-resize",
  window: "grab",
  new: "crosshair",
};

function drawActivity(
  context: CanvasRenderingContext2D,
  { outline }: Source,
  xOf: (time: number) => number,
  height: number,
  colors: Colors,
): void {
  const rows = [
    { shares: outline.host_activity, color: colors.category("operator") },
    { shares: outline.device_activity, color: colors.hue("green") },
  ].filter(({ shares }) => shares.length);
  const rowHeight = height / rows.length;
  rows.forEach(({ shares, color }, row) => {
    context.fillStyle = color;
    const edge = (i: number) => Math.floor(xOf((i * outline.end_ns) / shares.length));
    shares.forEach((share, i) => {
      const bar = Math.ceil(share * (rowHeight - 2));
      context.fillRect(edge(i), (row + 1) * rowHeight - bar, Math.max(1, edge(i + 1) - edge(i)), bar);
    });
  });
}

function drawWindow(
  context: CanvasRenderingContext2D,
  left: number,
  right: number,
  width: number,
  height: number,
  { ui }: Colors,
): void {
  context.fillStyle = ui.surface;
  context.globalAlpha = 0.55;
  context.fillRect(0, 0, left, height);
  context.fillRect(right, 0, width - right, height);
  context.globalAlpha = 1;
  context.fillStyle = ui.accent;
  for (const x of [left, right - 2]) context.fillRect(x, 0, 2, height);
  for (const y of [0, height - 1]) context.fillRect(left, y, right - left, 1);
}

/** The whole trace, with the window as a frame that can be dragged, resized and drawn anew. */
export function Minimap({ view, source }: { view: Viewport; source: Source }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const drag = useRef<{ grip: Grip; time: number; x: number; window: Range } | null>(null);
  const { width, height } = useSize(canvas);
  const colors = useColors();
  const { bounds } = view;
  const scale = width / (bounds.end - bounds.start);
  const xOf = (time: number) => (time - bounds.start) * scale;

  useLayoutEffect(() => {
    const bars = document.createElement("canvas");
    drawActivity(prepareCanvas(bars, width, height, colors.ui.surface), source, xOf, height, colors);
    let shown = "";
    // On the canvas, because moving an element would restyle the page in every frame.
    const follow = () => {
      const left = Math.min(Math.round(xOf(view.start)), width - LEAST_WINDOW_PIXELS);
      const right = Math.max(Math.round(xOf(view.end)), left + LEAST_WINDOW_PIXELS);
      if (shown === `${left} ${right}`) return;
      shown = `${left} ${right}`;
      const context = prepareCanvas(canvas.current as HTMLCanvasElement, width, height, colors.ui.surface);
      context.drawImage(bars, 0, 0, width, height);
      drawWindow(context, left, right, width, height, colors);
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
    </div>
  );
}
