import type { Colors, Format } from "../../../ui";
import type { Arrow, Mark, Range, Track } from "../model";
import type { Inks } from "./inks";
import type { Screen } from "./layout";

/** A `Highlight`, on the axis. */
export interface Lit {
  marks: Mark[];
  ids: ReadonlySet<number>;
  intervals: (Range & { track: string | null })[];
}

/** All that is drawn but the window and its tiles. */
export interface Scene {
  screen: Screen;
  colors: Colors;
  format: Format;
  inks: Inks;
  selected: Mark | null;
  arrows: Arrow[];
  range: Range | null;
  lit: Lit | null;
}

export function counterText({ entry }: Track, value: number, format: Format): string {
  if (entry.kind === "memory") return format.bytes(value);
  return entry.kind === "utilisation" ? format.share(value) : format.number(value);
}
