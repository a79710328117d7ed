/**
 * Draws lanes. Each becomes one row of pixels in an image, which is then stretched to the lane's height:
 * so a frame costs one canvas call per lane and label, however many events there are.
 */
import { type Caption, drawCaptions } from "./captions";
import { type Ink, type Inks, pixel } from "./inks";
import type { Scene } from "./scene";
import { EMPTY, firstReaching, pixelOf, type SourceLabel, TILE_PIXELS, type Tile } from "./tile";
import type { Piece } from "./tiles";
import type { Viewport } from "./viewport";

/** Even the smallest event leaves a mark that can be seen. */
const LEAST_OPACITY = 0.4;
const DIMMED = 0.26;
const LEAST_LABEL_WIDTH = 22;
/** No one reads a few letters as they fly past, and text is the dearest part of a frame. */
const LEAST_MOVING_LABEL_WIDTH = 60;
/** Up to this many pixels, a loop is faster than `fill`. */
const SHORT_RUN = 16;

export interface LaneToDraw {
  pieces: Piece[];
  top: number;
  height: number;
}

/** A tile's colours in one scene, so that a frame need not look any up. */
interface Palette {
  inks: Inks;
  isDimmed: boolean;
  events: Ink[];
  /** For each pixel of the tile, and 0 where there is no block. */
  blocks: Uint32Array;
}

function opacityFor(covered: number): number {
  return LEAST_OPACITY + (1 - LEAST_OPACITY) * Math.min(covered, 1);
}

export class LanePainter {
  private strips = document.createElement("canvas");
  private image = new ImageData(1, 1);
  private captions: Caption[] = [];
  private palettes = new WeakMap<Tile, Palette>();

  constructor(private view: Viewport) {}

  draw(context: CanvasRenderingContext2D, lanes: LaneToDraw[], scene: Scene, isMoving: boolean): void {
    if (!lanes.length) return;
    const { width } = context.canvas;
    if (this.image.width !== width || this.image.height < lanes.length) {
      this.image = new ImageData(width, lanes.length);
      Object.assign(this.strips, { width, height: lanes.length });
    }
    const pixels = new Uint32Array(this.image.data.buffer).fill(0);
    this.captions = [];
    lanes.forEach((lane, index) => {
      const row = pixels.subarray(index * width, (index + 1) * width);
      for (const piece of lane.pieces) this.addBlocks(row, piece, scene);
      this.addEvents(row, lane, scene, isMoving ? LEAST_MOVING_LABEL_WIDTH : LEAST_LABEL_WIDTH);
    });
    this.strips.getContext("2d")?.putImageData(this.image, 0, 0);
    context.imageSmoothingEnabled = false;
    lanes.forEach(({ top, height }, index) => {
      context.drawImage(this.strips, 0, index, width, 1, 0, top, this.view.width, height);
    });
    drawCaptions(context, this.captions, scene.colors.ui.muted);
  }

  private paletteOf(tile: Tile, { inks, lit }: Scene): Palette {
    const isDimmed = lit !== null;
    const known = this.palettes.get(tile);
    if (known?.inks === inks && known.isDimmed === isDimmed) return known;
    const blocks = new Uint32Array(tile.density.length);
    for (let at = 0; at < blocks.length; at++) {
      const density = tile.density[at] as number;
      if (density === EMPTY) continue;
      const ink = inks.of(tile.blockLabels[at] as SourceLabel);
      blocks[at] = pixel(ink.rgb, opacityFor(density / 9) * (ink.lit && !isDimmed ? 1 : DIMMED));
    }
    const palette = { inks, isDimmed, blocks, events: tile.labels.map((label) => inks.of(label)) };
    this.palettes.set(tile, palette);
    return palette;
  }

  private addBlocks(row: Uint32Array, { tile, start, end }: Piece, scene: Scene): void {
    const { view } = this;
    const { blocks } = this.paletteOf(tile, scene);
    const scale = row.length / view.length;
    const step = ((tile.end - tile.start) / TILE_PIXELS) * scale;
    const origin = (tile.start - view.start) * scale;
    const after = Math.min(blocks.length, pixelOf(tile, end), pixelOf(tile, view.end) + 1);
    for (let at = Math.max(0, pixelOf(tile, Math.max(start, view.start))); at < after; at++) {
      const color = blocks[at] as number;
      if (!color) continue;
      const left = Math.max(0, Math.floor(origin + at * step));
      const right = Math.min(row.length, Math.max(left + 1, Math.floor(origin + (at + 1) * step)));
      // Opacity is the highest byte, so the denser of two blocks wins.
      for (let x = left; x < right; x++) if (color > (row[x] as number)) row[x] = color;
    }
  }

  private addEvents(
    row: Uint32Array,
    { pieces, top, height }: LaneToDraw,
    scene: Scene,
    labelWidth: number,
  ): void {
    const { start: origin, end: limit, width, nsPerPixel } = this.view;
    const scale = 1 / nsPerPixel;
    const ratio = row.length / width;
    const middle = top + height / 2;
    let drawn = Number.NEGATIVE_INFINITY;
    for (const { tile, start, end } of pieces) {
      const { starts, ends, ids } = tile;
      const { events } = this.paletteOf(tile, scene);
      const until = Math.min(end, limit);
      for (let i = firstReaching(tile, Math.max(start, origin)); i < starts.length; i++) {
        const begins = starts[i] as number;
        if (begins >= until) break;
        // An event that crosses tiles is in each of them.
        if (begins <= drawn) continue;
        drawn = begins;
        const id = ids[i] as number;
        const ink = events[i] as Ink;
        const lit =
          ink.lit && (!scene.lit || id < 0 || (ink.label.source.isSelected && scene.lit.ids.has(id)));
        const from = (begins - origin) * scale;
        const to = ((ends[i] as number) - origin) * scale;
        const opacity = opacityFor(Math.max(to - from, scale)) * (lit ? 1 : DIMMED);
        const left = Math.floor(Math.max(0, from * ratio));
        const right = Math.min(row.length, Math.max(left + 1, Math.floor(to * ratio)));
        const color = pixel(ink.rgb, opacity);
        if (right - left > SHORT_RUN) row.fill(color, left, right);
        else if (right - left > 1 || color > (row[left] as number))
          for (let x = left; x < right; x++) row[x] = color;
        if (to - from >= 4 && to <= width) row[right - 1] = pixel(ink.rgb, opacity * 0.35);
        if (height > 10 && right - left >= labelWidth * ratio)
          this.captions.push({ ink, lit, left: left / ratio, right: right / ratio, middle });
      }
    }
  }
}
