/** A window's reply, unpacked for drawing. */
import type { CounterWindow, Label, LaneWindow } from "../../../generated/trace";
import type { Range, Source } from "../model";

export const TILE_PIXELS = 1024;
export const EMPTY = 255;

export interface SourceLabel extends Label {
  source: Source;
}

export interface Tile extends Range {
  /** Events, by start. An id of -1 is a step or a phase. */
  starts: Float64Array;
  ends: Float64Array;
  ids: Float64Array;
  labels: SourceLabel[];
  /** For each pixel of the tile: how many tenths of it smaller events cover, or EMPTY. */
  density: Uint8Array;
  blockLabels: SourceLabel[];
  /** For each pixel of a counter's tile; NaN is unknown. */
  values: Float64Array;
}

const NO_NUMBERS = new Float64Array(0);

export function emptyTile(range: Range): Tile {
  const events = { starts: NO_NUMBERS, ends: NO_NUMBERS, ids: NO_NUMBERS, labels: [] };
  return { ...range, ...events, density: new Uint8Array(0), blockLabels: [], values: NO_NUMBERS };
}

export function laneTile(range: Range, lane: LaneWindow, labels: SourceLabel[]): Tile {
  const count = lane.gap_ns.length;
  const starts = new Float64Array(count);
  const ends = new Float64Array(count);
  const ids = new Float64Array(count);
  for (let i = 0, time = range.start, id = 0; i < count; i++) {
    starts[i] = time += lane.gap_ns[i] as number;
    ends[i] = time += lane.duration_ns[i] as number;
    id += lane.id_step?.[i] ?? 0;
    ids[i] = lane.id_step ? id : -1;
  }
  const density = new Uint8Array(lane.density.length).fill(EMPTY);
  const blockLabels = new Array<SourceLabel>(density.length);
  for (let pixel = 0, block = 0; pixel < density.length; pixel++) {
    if (lane.density[pixel] === ".") continue;
    density[pixel] = Number(lane.density[pixel]);
    blockLabels[pixel] = labels[lane.block_label[block++] as number] as SourceLabel;
  }
  const named = lane.label.map((label) => labels[label] as SourceLabel);
  return { ...emptyTile(range), starts, ends, ids, labels: named, density, blockLabels };
}

export function counterTile(range: Range, counter: CounterWindow): Tile {
  const values = new Float64Array(TILE_PIXELS);
  counter.pixel.forEach((pixel, i) => {
    values.fill(counter.value[i] ?? Number.NaN, pixel, counter.pixel[i + 1]);
  });
  return { ...emptyTile(range), values };
}

export function pixelOf(tile: Tile, time: number): number {
  return Math.floor(((time - tile.start) / (tile.end - tile.start)) * TILE_PIXELS);
}

/** The first event that ends at or after a time. */
export function firstReaching({ ends }: Tile, time: number): number {
  let low = 0;
  for (let high = ends.length; low < high; ) {
    const middle = (low + high) >> 1;
    if ((ends[middle] as number) < time) low = middle + 1;
    else high = middle;
  }
  return low;
}
