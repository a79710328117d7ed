/** Mouse, trackpad and touch on the timeline's canvas. */
import type { Range } from "../model";
import { type Hit, hitAt } from "./hits";
import type { Painter } from "./painter";
import type { Viewport } from "./viewport";

const DRAG_PIXELS = 4;
const LINE_PIXELS = 16;

export interface Point {
  x: number;
  y: number;
}

export interface PointerActions {
  hover(hit: Hit | null, point: Point | null): void;
  click(hit: Hit | null): void;
  range(range: Range): void;
  scroll(pixels: number): void;
}

/** Ctrl with the wheel, which is also how a pinch arrives, zooms; sideways movement pans. */
export function applyWheel(event: WheelEvent, view: Viewport, x: number): boolean {
  const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : LINE_PIXELS;
  const [dx, dy] = [event.deltaX * unit, event.deltaY * unit];
  // A pinch comes in small steps and a wheel in large ones; the logarithm makes both feel right.
  if (event.ctrlKey || event.metaKey)
    view.zoom(x, 2 ** (Math.sign(dy) * 0.3 * Math.log1p(Math.abs(dy) / 15)));
  else if (Math.abs(dx) > Math.abs(dy)) view.pan(dx);
  else if (event.shiftKey) view.pan(dy);
  else return false;
  event.preventDefault();
  return true;
}

export function listenToPointer(
  canvas: HTMLCanvasElement,
  painter: Painter,
  actions: PointerActions,
  signal: AbortSignal,
): void {
  const { view } = painter;
  let drag: { first: Point; last: Point; time: number; pans: boolean; moved: boolean } | null = null;
  const pointOf = (event: MouseEvent): Point => {
    const { left, top } = canvas.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  };
  const on = <Type extends keyof HTMLElementEventMap>(
    type: Type,
    listener: (event: HTMLElementEventMap[Type]) => void,
  ) => canvas.addEventListener(type, listener, { signal, passive: false });
  const endDrag = () => {
    drag = painter.dragged = null;
    canvas.style.cursor = "";
    painter.invalidate();
  };

  on("wheel", (event) => applyWheel(event, view, pointOf(event).x));
  on("pointerdown", (event) => {
    if (event.button > 1) return;
    const first = pointOf(event);
    const pans = event.shiftKey || event.button === 1 || event.pointerType === "touch";
    drag = { first, last: first, time: view.time(first.x), pans, moved: false };
    canvas.setPointerCapture(event.pointerId);
    if (event.button === 1) event.preventDefault();
  });
  on("pointermove", (event) => {
    const point = pointOf(event);
    if (!drag) return actions.hover(hitAt(painter, point.x, point.y), point);
    const down = drag.pans ? point.y - drag.first.y : 0;
    drag.moved ||= Math.hypot(point.x - drag.first.x, down) >= DRAG_PIXELS;
    if (!drag.moved) return;
    actions.hover(null, point);
    canvas.style.cursor = drag.pans ? "grabbing" : "ew-resize";
    if (drag.pans) {
      view.pan(drag.last.x - point.x);
      actions.scroll(drag.last.y - point.y);
    } else {
      const time = view.time(Math.max(0, Math.min(point.x, view.width)));
      const start = Math.round(Math.min(time, drag.time));
      painter.dragged = { start, end: Math.max(Math.round(Math.max(time, drag.time)), start + 1) };
      painter.invalidate();
    }
    drag.last = point;
  });
  on("pointerup", (event) => {
    if (painter.dragged) actions.range(painter.dragged);
    else if (drag && !drag.moved && !event.button) actions.click(hitAt(painter, drag.first.x, drag.first.y));
    endDrag();
  });
  on("pointercancel", endDrag);
  on("pointerleave", () => actions.hover(null, null));
  on("dblclick", (event) => {
    const { x, y } = pointOf(event);
    const hit = hitAt(painter, x, y);
    if (hit && hit.type !== "counter") view.glide(view.around(hit, hit.type === "event" ? 0.8 : 0.05));
  });
}
