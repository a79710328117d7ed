import type { Range } from "../model";

const SHORTEST_NS = 10;
const GLIDE_MS = 220;

/** The window of time on screen. It changes every frame, so it lives outside Preact's state. */
export class Viewport implements Range {
  start = 0;
  end = 1;
  /** In CSS pixels. */
  width = 1;
  private listeners = new Set<(moved: boolean) => void>();
  private gliding = 0;

  constructor(readonly bounds: Range) {
    this.place(bounds, false);
  }

  get length(): number {
    return this.end - this.start;
  }

  get nsPerPixel(): number {
    return this.length / this.width;
  }

  get isGliding(): boolean {
    return this.gliding !== 0;
  }

  x(time: number): number {
    return (time - this.start) / this.nsPerPixel;
  }

  time(x: number): number {
    return this.start + x * this.nsPerPixel;
  }

  /** `moved` is false where the window follows the URL, and so need not be written to it. */
  subscribe(listener: (moved: boolean) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  set(range: Range, moved = true): void {
    this.stop();
    this.place(range, moved);
  }

  stop(): void {
    if (this.gliding) cancelAnimationFrame(this.gliding);
    this.gliding = 0;
  }

  pan(pixels: number): void {
    const shift = pixels * this.nsPerPixel;
    this.set({ start: this.start + shift, end: this.end + shift });
  }

  /** The time under `x` stays there. A factor above 1 zooms out. */
  zoom(x: number, factor: number): void {
    const length = this.allowed(this.length * factor);
    const start = this.time(x) - (x / this.width) * length;
    this.set({ start, end: start + length });
  }

  /** The window in which a range takes this share of the width. */
  around({ start, end }: Range, share: number): Range {
    const half = Math.max(end - start, SHORTEST_NS) / share / 2;
    return { start: (start + end) / 2 - half, end: (start + end) / 2 + half };
  }

  /** Moves no more than it takes to see a range, and zooms in only if it would be a sliver. */
  reveal(range: Range): void {
    const pixels = Math.max(range.end - range.start, SHORTEST_NS) / this.nsPerPixel;
    if (pixels < 4) this.glide(this.around(range, 0.1));
    else if (range.end > this.start && range.start < this.end) return;
    else this.glide(this.around(range, Math.min(pixels / this.width, 0.8)));
  }

  glide(target: Range): void {
    if (matchMedia("(prefers-reduced-motion: reduce)").matches) {
      this.set(target);
      return;
    }
    this.stop();
    const from = { start: this.start, end: this.end };
    const to = this.confined(target);
    const ratio = (to.end - to.start) / this.length;
    const began = performance.now();
    const frame = () => {
      const done = Math.min((performance.now() - began) / GLIDE_MS, 1);
      const eased = 1 - (1 - done) ** 2;
      // The length changes by the same factor in each frame, which is what looks even.
      const share = Math.abs(ratio - 1) < 1e-3 ? eased : (ratio ** eased - 1) / (ratio - 1);
      const between = (a: number, b: number) => a + (b - a) * share;
      this.gliding = done < 1 ? requestAnimationFrame(frame) : 0;
      this.place({ start: between(from.start, to.start), end: between(from.end, to.end) }, true);
    };
    this.gliding = requestAnimationFrame(frame);
  }

  private allowed(length: number): number {
    return Math.max(SHORTEST_NS, Math.min(length, this.bounds.end - this.bounds.start));
  }

  private confined(range: Range): Range {
    const length = this.allowed(range.end - range.start);
    const start = Math.max(this.bounds.start, Math.min(range.start, this.bounds.end - length));
    return { start, end: start + length };
  }

  private place(range: Range, moved: boolean): void {
    Object.assign(this, this.confined(range));
    for (const listener of this.listeners) listener(moved);
  }
}
