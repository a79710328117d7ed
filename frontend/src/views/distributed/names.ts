import type { TracePlace, UrlPatch } from "../../ui";

export function workerLabel(name: string, rank: number | null): string {
  return rank === null ? name : `Rank ${rank}`;
}

interface Window {
  worker: string;
  span: string;
  start_ns: number;
  end_ns: number;
}

/** A window of one worker's profile in Trace, with other workers on the same axis. */
export function together(
  { worker, span, start_ns, end_ns }: Window,
  others: string[],
): TracePlace & UrlPatch {
  const workers = JSON.stringify([...new Set([worker, ...others])]);
  return { worker, span, workers, from: start_ns, to: end_ns };
}
