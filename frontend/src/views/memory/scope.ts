/** What the page is looking at: a recording, a place, a window of time and a moment. */
import type { Memory } from "../../generated/memory";
import { useUrlValue } from "../../ui";

export interface Scope {
  recording: Memory["recording"];
  place: string;
  start_ns: number | null;
  end_ns: number | null;
  [key: string]: string | number | null | undefined;
}

/** A whole number from the URL; null for anything else. */
export function useUrlCount(key: string): number | null {
  const text = useUrlValue(key);
  const value = Math.round(Number(text));
  return text && Number.isSafeInteger(value) && value >= 0 ? value : null;
}
