/** What the parts of the Trace page share. Times are nanoseconds on the selected worker's axis. */
import type { EventPlace, Trace, TrackEntry } from "../../generated/trace";
import type { Params } from "../../ui";

export interface Range {
  start: number;
  end: number;
}

/** One worker's profile on the timeline. */
export interface Source {
  worker: string;
  /** Null while it is the only one. */
  title: string | null;
  isSelected: boolean;
  /** Added to the profile's own times. */
  offset: number;
  /** The part of the offset that is an error of its clock. Null if no collective tells. */
  correction?: number | null;
  /** What names the profile in a request. */
  params: Params;
  outline: Trace;
}

export interface Track {
  id: string;
  source: Source;
  entry: TrackEntry;
}

/** An event where it is drawn. */
export interface Mark extends Range {
  source: Source;
  id: number;
  track: string;
  lane: number;
}

export interface Arrow {
  from: Mark;
  to: Mark;
}

/** What stays lit while the rest of the timeline is dimmed, in the selected worker's profile. */
export interface Highlight {
  /** From `places_of` in Python. */
  events: readonly EventPlace[];
  /** Without a track's key, an interval crosses all tracks. */
  intervals: readonly { start_ns: number; end_ns: number; track?: string | null }[];
}

declare module "../../registry" {
  interface Slots {
    /** A control in the toolbar. It calls `onHighlight(null)` to light everything again. */
    "trace.toolbar": { onHighlight: (highlight: Highlight | null) => void };
    "trace.detail": { event: number; worker: string };
  }
}

function trackId(source: Source, key: string): string {
  return source.isSelected ? key : `${key}@${encodeURIComponent(source.worker)}`;
}

export function tracksOf(sources: readonly Source[]): Track[] {
  const tracks = sources.flatMap((source) => {
    const firstThread = source.outline.tracks.find(({ kind }) => kind === "thread")?.key.split(".")[1];
    return source.outline.tracks.map((entry) => {
      // Side by side, each worker has room for its steps, its first thread and its streams.
      const onFirstThread = ["thread", "python"].some((kind) => entry.key === `${kind}.${firstThread}`);
      const fits = sources.length === 1 || onFirstThread || ["steps", "stream"].includes(entry.kind);
      return { id: trackId(source, entry.key), source, entry: { ...entry, main: entry.main && fits } };
    });
  });
  return tracks.sort((a, b) => Number(b.entry.main) - Number(a.entry.main));
}

export function markOf(source: Source, place: EventPlace): Mark {
  return {
    source,
    id: place.event_id,
    track: trackId(source, place.track),
    lane: place.lane,
    start: place.start_ns + source.offset,
    end: place.end_ns + source.offset,
  };
}

/** The query parameters for a range of the axis, in a source's own time. */
export function boundsIn(source: Source, { start, end }: Range): Params {
  return { ...source.params, from: start - source.offset, to: end - source.offset };
}

/** Null unless both are numbers, in order. */
export function parseRange(start: string | undefined, end: string | undefined): Range | null {
  const range = { start: Math.floor(Number(start)), end: Math.ceil(Number(end)) };
  const isTime = (time: number) => Math.abs(time) <= Number.MAX_SAFE_INTEGER;
  if (!start || !end || !isTime(range.start) || !isTime(range.end) || range.end < range.start) return null;
  return { start: range.start, end: Math.max(range.end, range.start + 1) };
}
