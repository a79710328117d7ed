/** What is under the pointer. */
import type { Range, Track } from "../model";
import { laneAt } from "./layout";
import type { Painter } from "./painter";
import { EMPTY, firstReaching, pixelOf, type SourceLabel, TILE_PIXELS } from "./tile";

/** A sliver can be hit from this far. */
const REACH_PIXELS = 2;

export type Hit = Range & { track: Track; lane: number } & (
    | { type: "event"; id: number; label: SourceLabel }
    | { type: "block"; covered: number; label: SourceLabel }
    | { type: "counter"; value: number }
  );

export function hitAt(painter: Painter, x: number, y: number): Hit | null {
  const { scene, view } = painter;
  const band = scene?.screen.bandAt(y);
  if (!scene || !band) return null;
  const { track } = band;
  const lane = band.lanes ? laneAt(band, y - scene.screen.top(band)) : 0;
  if (lane < 0 || lane >= Math.max(band.lanes, 1)) return null;
  const time = view.time(x);
  const [piece] = painter.tiles
    .pieces({ track, lane }, view, painter.level)
    .filter(({ start, end }) => start <= time && time < end);
  if (!piece) return null;
  const { tile } = piece;
  const at = pixelOf(tile, time);
  const length = (tile.end - tile.start) / TILE_PIXELS;
  const place = { track, lane, start: tile.start + at * length, end: tile.start + (at + 1) * length };
  if (!band.lanes) {
    const value = tile.values[at] ?? Number.NaN;
    return Number.isNaN(value) ? null : { ...place, type: "counter", value };
  }
  const eventWithin = (reach: number): Hit | null => {
    const i = firstReaching(tile, time - reach);
    const [start, end, id, label] = [tile.starts[i], tile.ends[i], tile.ids[i], tile.labels[i]];
    if (start === undefined || end === undefined || id === undefined || !label) return null;
    return start <= time + reach ? { track, lane, start, end, type: "event", id, label } : null;
  };
  const block = (pixel: number): Hit | null => {
    const [density = EMPTY, label] = [tile.density[pixel], tile.blockLabels[pixel]];
    if (density === EMPTY || !label) return null;
    const shift = (pixel - at) * length;
    const moved = { start: place.start + shift, end: place.end + shift };
    return { ...place, ...moved, type: "block", covered: (density + 0.5) / 10, label };
  };
  return (
    eventWithin(0) ??
    block(at) ??
    eventWithin(REACH_PIXELS * view.nsPerPixel) ??
    block(at + 1) ??
    block(at - 1)
  );
}
