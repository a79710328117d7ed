/** A window's reply, unpacked for drawing. */
import type { CounterWindow, LaneWindow } from "../../../generated/trace";
import type { Range, Source } from "../model";

export const TILE_PIXELS = 1024;
export const EMPTY = 255;

export interface SourceLabel {
  name: string;
  category: string | null;
  /** As in a search's `name_ids`. Null for steps and phases. */
  nameId: number | null;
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

const LAST_DIGITS = "0".charCodeAt(0);
const OTHER_DIGITS = "]".charCodeAt(0);
const NO_NUMBERS = new Float64Array(0);

export function emptyTile(range: Range): Tile {
  const events = { starts: NO_NUMBERS, ends: NO_NUMBERS, ids: NO_NUMBERS, labels: [] };
  return { ...range, ...events, density: new Uint8Array(0), blockLabels: [], values: NO_NUMBERS };
}

/** The reverse of `pack_numbers` in Python. */
export function unpackNumbers(text: string): number[] {
  const numbers: number[] = [];
  for (let i = 0, number = 0, scale = 1; i < text.length; i++) {
    const code = text.charCodeAt(i);
    if (code >= OTHER_DIGITS) {
      number += (code - OTHER_DIGITS) * scale;
      scale *= 32;
    } else {
      numbers.push(number + (code - LAST_DIGITS) * scale);
      number = 0;
      scale = 1;
    }
  }
  return numbers;
}

export function laneTile(range: Range, lane: LaneWindow, labels: SourceLabel[]): Tile {
  const used = unpackNumbers(lane.labels).map((at) => labels[at]);
  const labelsIn = (text: string) => unpackNumbers(text).map((at) => used[at] as SourceLabel);
  const times = unpackNumbers(lane.times_ns);
  const idSteps = lane.id_step === null ? null : unpackNumbers(lane.id_step);
  const count = times.length / 2;
  const starts = new Float64Array(count);
  const ends = new Float64Array(count);
  const ids = new Float64Array(count).fill(-1);
  for (let i = 0, time = range.start + lane.start_ns, id = 0; i < count; i++) {
    starts[i] = time += times[2 * i] as number;
    ends[i] = time += times[2 * i + 1] as number;
    if (idSteps) ids[i] = id += idSteps[i] as number;
  }
  const density = new Uint8Array(lane.density.length).fill(EMPTY);
  const blocks = labelsIn(lane.block_label);
  const blockLabels = new Array<SourceLabel>(density.length);
  for (let pixel = 0, block = 0; pixel < density.length; pixel++) {
    if (lane.density[pixel] === ".") continue;
    density[pixel] = Number(lane.density[pixel]);
    blockLabels[pixel] = blocks[block++] as SourceLabel;
  }
  return { ...emptyTile(range), starts, ends, ids, labels: labelsIn(lane.label), density, blockLabels };
}

export function counterTile(range: Range, counter: CounterWindow): Tile {
  const values = new Float64Array(TILE_PIXELS);
  let pixel = 0;
  unpackNumbers(counter.width).forEach((width, i) => {
    values.fill(counter.value[i] ?? Number.NaN, pixel, pixel + width);
    pixel += width;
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
