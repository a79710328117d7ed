/** What is drawn around and over the lanes: the axis, arrows, outlines and ranges. */
import type { Arrow, Mark, Range } from "../model";
import { exactTime, roundStep } from "../time";
import { AXIS_HEIGHT, laneBox } from "./layout";
import type { Lit, Scene } from "./scene";
import type { Viewport } from "./viewport";

const LEAST_TICK_PIXELS = 130;
/** The canvas loses precision far outside itself. */
const OFF_SCREEN = 2000;

export type Spot = Range & Pick<Mark, "track" | "lane">;

export class Overlays {
  constructor(
    private context: CanvasRenderingContext2D,
    private view: Viewport,
    private scene: Scene,
  ) {}

  grid(): void {
    const { context, scene } = this;
    context.fillStyle = scene.colors.ui.grid;
    for (const time of this.ticks().times)
      context.fillRect(Math.floor(this.x(time)), 0, 1, scene.screen.height);
  }

  axis(): void {
    const { context, view } = this;
    const { ui } = this.scene.colors;
    const { times, step } = this.ticks();
    context.fillStyle = ui.surface;
    context.fillRect(0, 0, view.width, AXIS_HEIGHT);
    context.fillStyle = ui.border;
    context.fillRect(0, AXIS_HEIGHT - 1, view.width, 1);
    for (const time of times) context.fillRect(Math.floor(this.x(time)), 4, 1, AXIS_HEIGHT - 4);
    context.fillStyle = ui.muted;
    const scale = Math.max(view.end, -view.start);
    for (const time of times) {
      const [text, left] = [exactTime(time, step, scale), this.x(time) + 4];
      // Cut short by the edge, "14 ms" would read "14 m".
      if (left + context.measureText(text).width <= view.width) context.fillText(text, left, AXIS_HEIGHT / 2);
    }
  }

  outline(spot: Spot, lineWidth: number): void {
    const { context } = this;
    const box = this.box(spot);
    if (!box?.visible) return;
    context.strokeStyle = this.scene.colors.ui.text;
    context.lineWidth = lineWidth;
    const inset = (lineWidth % 2) / 2;
    context.strokeRect(box.left - inset, box.top - inset, box.width + 2 * inset, box.height + 2 * inset);
  }

  arrow({ from, to }: Arrow): void {
    const { context } = this;
    const source = this.box(from);
    const target = this.box(to);
    if (!source || !target) return;
    const x0 = this.x(Math.min(from.end, Math.max(from.start, to.start)));
    const x1 = target.left;
    const y0 = source.top + source.height / 2;
    const y1 = target.top + target.height / 2;
    const bend = Math.max(18, Math.min(Math.abs(x1 - x0) / 2, 120));
    const line = new Path2D();
    line.moveTo(x0, y0);
    line.bezierCurveTo(x0 + bend, y0, x1 - bend - 6, y1, x1 - 6, y1);
    const { surface, text } = this.scene.colors.ui;
    for (const [color, width] of [[surface, 3.5] as const, [text, 1.5] as const]) {
      context.strokeStyle = color;
      context.lineWidth = width;
      context.stroke(line);
    }
    context.fillStyle = text;
    context.fill(new Path2D(`M${x1} ${y1}l-8 -4v8zM${x0 - 2.5} ${y0}a2.5 2.5 0 1 0 0 -0.01z`));
  }

  range(range: Range): void {
    const { context, view } = this;
    const { colors, screen, format } = this.scene;
    const left = Math.floor(this.x(range.start));
    const right = Math.floor(this.x(range.end));
    if (right < 0 || left > view.width) return;
    context.fillStyle = colors.ui.accent;
    context.globalAlpha = 0.13;
    context.fillRect(left, 0, right - left, screen.height);
    context.globalAlpha = 1;
    for (const x of [left, right]) context.fillRect(x, 0, 1, screen.height);
    const text = format.timeNs(range.end - range.start);
    const width = context.measureText(text).width + 12;
    const middle = (Math.max(left, 0) + Math.min(right, view.width)) / 2;
    const x = Math.max(0, Math.min(middle - width / 2, view.width - width));
    context.fillRect(left, AXIS_HEIGHT - 3, right - left, 2);
    context.fillRect(x, 3, width, AXIS_HEIGHT - 4);
    context.fillStyle = colors.ui.surface;
    context.fillText(text, x + 6, AXIS_HEIGHT / 2 + 1);
  }

  /** Lit events keep their colour. Those too small for that, and intervals, get the accent. */
  lit({ marks, intervals }: Lit): void {
    const { context, view } = this;
    const { screen, colors } = this.scene;
    const inView = ({ start, end }: Range) => end >= view.start && start <= view.end;
    context.fillStyle = colors.ui.accent;
    for (const mark of marks) {
      const box = inView(mark) && mark.end - mark.start < 2 * view.nsPerPixel ? this.box(mark) : null;
      if (box?.visible) context.fillRect(box.left, box.top, box.width, box.height);
    }
    context.globalAlpha = 0.25;
    for (const { start, end, track } of intervals.filter(inView)) {
      const band = track === null ? undefined : screen.layout.byId.get(track);
      if (track !== null && !band) continue;
      const top = band ? screen.top(band) : 0;
      const visibleTop = band && !screen.isFixed(band) ? Math.max(top, screen.fold) : top;
      const height = Math.max(0, top + (band?.height ?? screen.height) - visibleTop);
      context.fillRect(this.x(start), visibleTop, Math.max(1, this.x(end) - this.x(start)), height);
    }
    context.globalAlpha = 1;
  }

  private x(time: number): number {
    return Math.max(-OFF_SCREEN, Math.min(this.view.x(time), this.view.width + OFF_SCREEN));
  }

  private box({ track, lane, start, end }: Spot) {
    const { screen } = this.scene;
    const band = screen.layout.byId.get(track);
    if (!band) return null;
    const box = laneBox(band, lane);
    const top = screen.top(band) + box.top;
    const left = Math.floor(this.x(start));
    const visible = screen.isFixed(band) || top + box.height / 2 > screen.fold;
    return { left, top, width: Math.max(1, Math.floor(this.x(end)) - left), height: box.height, visible };
  }

  private ticks(): { times: number[]; step: number } {
    const { view } = this;
    const step = roundStep(view.nsPerPixel * LEAST_TICK_PIXELS);
    const first = Math.ceil(view.start / step);
    const count = Math.floor(view.end / step) - first + 1;
    return { step, times: Array.from({ length: count }, (_, i) => (first + i) * step) };
  }
}
