/** W, A, S and D move the window for as long as they are held, and ease in and out. */
import type { Viewport } from "./viewport";

/** By position, so that they stay together on any keyboard layout. */
const KEYS: Record<string, { zoom: number; pan: number }> = {
  KeyW: { zoom: -1, pan: 0 },
  KeyS: { zoom: 1, pan: 0 },
  KeyA: { zoom: 0, pan: -1 },
  KeyD: { zoom: 0, pan: 1 },
};
const DOUBLINGS_PER_MS = 0.006;
const PIXELS_PER_MS = 1.3;
/** A tap moves as far as holding the key this long. */
const TAP_MS = 70;
const EASING_MS = 35;

/** Keys that are meant for a field, a dialog or the browser are not the timeline's. */
export function isForTimeline(event: KeyboardEvent): boolean {
  const fields = "input:not([type=checkbox], [type=radio]), select, textarea, dialog";
  const isElsewhere = event.target instanceof Element && event.target.closest(fields);
  return !isElsewhere && !event.ctrlKey && !event.metaKey && !event.altKey;
}

/** `anchor` gives the x to zoom at, and `draw` shows the move in the frame that made it. */
export function listenToSteering(
  view: Viewport,
  anchor: () => number,
  draw: () => void,
  signal: AbortSignal,
) {
  const held = new Map<string, number>();
  /** Movement that is still to be made, in milliseconds of a held key. */
  const owed = { zoom: 0, pan: 0 };
  let frame = 0;
  let last = 0;
  const owe = (code: string, ms: number) => {
    owed.zoom += (KEYS[code]?.zoom ?? 0) * ms;
    owed.pan += (KEYS[code]?.pan ?? 0) * ms;
  };
  const step = () => {
    const now = performance.now();
    const elapsed = Math.min(now - last, 100);
    last = now;
    for (const [code, since] of held) if (now - since > TAP_MS) owe(code, elapsed);
    const isDone = !held.size && Math.abs(owed.zoom) + Math.abs(owed.pan) < 1;
    const share = isDone ? 1 : 1 - Math.exp(-elapsed / EASING_MS);
    if (owed.zoom) view.zoom(anchor(), 2 ** (owed.zoom * share * DOUBLINGS_PER_MS));
    if (owed.pan) view.pan(owed.pan * share * PIXELS_PER_MS);
    owed.zoom *= 1 - share;
    owed.pan *= 1 - share;
    frame = isDone ? 0 : requestAnimationFrame(step);
    draw();
  };
  const press = (event: KeyboardEvent) => {
    if (!KEYS[event.code] || held.has(event.code) || !isForTimeline(event)) return;
    held.set(event.code, performance.now());
    owe(event.code, TAP_MS);
    if (!frame) last = performance.now();
    frame ||= requestAnimationFrame(step);
  };
  document.addEventListener("keydown", press, { signal });
  document.addEventListener("keyup", (event) => held.delete(event.code), { signal });
  window.addEventListener("blur", () => held.clear(), { signal });
  signal.addEventListener("abort", () => cancelAnimationFrame(frame));
}
