/** The colour of each label. */
import { type Colors, hashOf } from "../../../ui";
import type { Source } from "../model";
import type { SourceLabel } from "./tile";

export type Colouring = "category" | "name";

export interface Ink {
  label: SourceLabel;
  /** As ImageData has it, without alpha. */
  rgb: number;
  /** False for a name that a search does not match. */
  lit: boolean;
}

/** Names of one category differ by a shade, so that neighbours can be told apart. */
const SHADES = [0, 0.14, 0.28, -0.07, 0.07, 0.21, -0.14];

export function eventColor(colors: Colors, name: string, category: string | null): string {
  return category === "module" ? colors.hue("olive") : colors.category(category ?? name);
}

export function channelsOf(hex: string): number[] {
  return [1, 3, 5].map((at) => Number.parseInt(hex.slice(at, at + 2), 16));
}

export function rgbOf(channels: number[]): number {
  return channels.reduceRight((rgb, channel) => (rgb << 8) | channel);
}

export function pixel(rgb: number, opacity: number): number {
  return ((Math.round(opacity * 255) << 24) | rgb) >>> 0;
}

export class Inks {
  private known = new Map<SourceLabel, Ink>();

  constructor(
    private colors: Colors,
    private colouring: Colouring,
    private matches: ReadonlyMap<Source, ReadonlySet<number>> | null,
  ) {}

  of(label: SourceLabel): Ink {
    let ink = this.known.get(label);
    if (!ink) {
      ink = this.mix(label);
      this.known.set(label, ink);
    }
    return ink;
  }

  private mix(label: SourceLabel): Ink {
    const { name, category, nameId, source } = label;
    const isEvent = nameId !== null;
    const hash = hashOf(name);
    const byName = this.colouring === "name" && isEvent;
    const base = byName ? this.colors.series(hash) : eventColor(this.colors, name, category);
    const shade = isEvent ? (SHADES[(hash >>> 8) % SHADES.length] as number) : 0;
    const channels = channelsOf(base).map((value) =>
      Math.round(value + (shade > 0 ? 255 - value : value) * shade),
    );
    return {
      rgb: rgbOf(channels),
      label,
      lit: !this.matches || !isEvent || (this.matches.get(source)?.has(nameId) ?? false),
    };
  }
}
