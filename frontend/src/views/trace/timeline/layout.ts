/** Where each track and lane is, from top to bottom. */
import type { Track } from "../model";

export const AXIS_HEIGHT = 22;
const LANE_HEIGHT = 17;
const THIN_HEIGHT = 3;
const COUNTER_HEIGHT = 30;
const PADDING = 2;
const COLLAPSED_LANES = 6;
const LEAST_FULL_LANES = 3;

export interface Band {
  track: Track;
  pinned: boolean;
  collapsed: boolean;
  /** Below the axis, before scrolling. */
  top: number;
  height: number;
  /** How many lanes are drawn, and how many of those at full height. The others are thin. */
  lanes: number;
  full: number;
}

export interface Layout {
  bands: Band[];
  byId: Map<string, Band>;
  pinnedHeight: number;
  height: number;
}

export interface Arrangement {
  pinned: ReadonlySet<string>;
  collapsed: ReadonlySet<string>;
  expanded: ReadonlySet<string>;
}

function bandOf(track: Track, { pinned, collapsed, expanded }: Arrangement, limit: number): Band {
  const { id, entry } = track;
  const closed = !expanded.has(id) && (collapsed.has(id) || (!entry.main && entry.kind !== "python"));
  const lanes = closed ? Math.min(entry.lanes, COLLAPSED_LANES) : entry.lanes;
  const open = expanded.has(id) || entry.kind === "python" ? lanes : Math.min(lanes, limit);
  const full = closed ? Number(lanes === 1) : open;
  const content = lanes ? full * LANE_HEIGHT + (lanes - full) * THIN_HEIGHT : COUNTER_HEIGHT;
  const height = (closed ? COLLAPSED_LANES * THIN_HEIGHT : content) + 2 * PADDING + 1;
  return { track, pinned: pinned.has(id), collapsed: closed, top: 0, height, lanes, full };
}

/** The most lanes per track that can have their full height while the main tracks fit into `room`. */
function fittingLimit(tracks: readonly Track[], room: number): number {
  const untouched = { pinned: new Set<string>(), collapsed: new Set<string>(), expanded: new Set<string>() };
  const main = tracks.filter(({ entry }) => entry.main && entry.kind !== "python");
  const heightAt = (limit: number) =>
    main.reduce((sum, track) => sum + bandOf(track, untouched, limit).height, AXIS_HEIGHT);
  const least = main.some(({ source }) => !source.isSelected) ? 1 : LEAST_FULL_LANES;
  let limit = Math.ceil(room / LANE_HEIGHT);
  while (limit > least && heightAt(limit) > room) limit--;
  return Math.max(limit, least);
}

export function layOut(tracks: readonly Track[], arrangement: Arrangement, room: number): Layout {
  const limit = fittingLimit(tracks, room);
  const bands = tracks.map((track) => bandOf(track, arrangement, limit));
  bands.sort((a, b) => Number(b.pinned) - Number(a.pinned));
  let height = 0;
  let pinnedHeight = 0;
  for (const band of bands) {
    band.top = height;
    height += band.height;
    if (band.pinned) pinnedHeight = height;
  }
  return { bands, byId: new Map(bands.map((band) => [band.track.id, band])), pinnedHeight, height };
}

/** From the band's top. A lane that a collapsed track hides is at its bottom. */
export function laneBox({ full, lanes }: Band, lane: number): { top: number; height: number } {
  const thin = Math.max(0, Math.min(lane, lanes - 1) - full);
  const top = PADDING + Math.min(lane, full) * LANE_HEIGHT + thin * THIN_HEIGHT;
  return { top, height: lane < full ? LANE_HEIGHT - 1 : THIN_HEIGHT };
}

/** The lane at a distance from the band's top, which may be none of its lanes. */
export function laneAt({ full }: Band, y: number): number {
  const below = y - PADDING - full * LANE_HEIGHT;
  return below < 0 ? Math.floor((y - PADDING) / LANE_HEIGHT) : full + Math.floor(below / THIN_HEIGHT);
}

/** A layout as it is on screen. Pinned tracks stay put, unless they would leave no room for the others. */
export class Screen {
  /** Where the scrolling tracks come out from under the pinned ones. */
  readonly fold: number;

  constructor(
    readonly layout: Layout,
    readonly scroll: number,
    readonly height: number,
  ) {
    this.fold = AXIS_HEIGHT + (layout.pinnedHeight < height * 0.7 ? layout.pinnedHeight : 0);
  }

  isFixed(band: Band): boolean {
    return band.pinned && this.fold > AXIS_HEIGHT;
  }

  top(band: Band): number {
    return AXIS_HEIGHT + band.top - (this.isFixed(band) ? 0 : this.scroll);
  }

  visible(margin = 0): Band[] {
    return this.layout.bands.filter((band) => {
      const top = this.top(band);
      return this.isFixed(band) || (top < this.height + margin && top + band.height > this.fold - margin);
    });
  }

  /** The first and last lane of a band that are in view. */
  lanes(band: Band, margin = 0): [first: number, last: number] {
    const top = this.top(band);
    const first = laneAt(band, (this.isFixed(band) ? 0 : this.fold) - margin - top);
    return [Math.max(first, 0), Math.min(laneAt(band, this.height + margin - top), band.lanes - 1)];
  }

  bandAt(y: number): Band | undefined {
    if (y < AXIS_HEIGHT) return undefined;
    return this.visible().find((band) => y >= this.top(band) && y < this.top(band) + band.height);
  }
}
