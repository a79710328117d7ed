/** Times with all their digits, for the axis and for an event's start. */

const UNITS = [
  ["s", 9],
  ["ms", 6],
  ["µs", 3],
  ["ns", 0],
] as const;

/** Down to `resolution`, in the unit that suits `scale`: "3599.999 999 12 s". */
export function exactTime(ns: number, resolution = 1, scale = ns): string {
  const [unit, power] = UNITS.find(([, power]) => Math.abs(scale) >= 10 ** power) ?? UNITS[3];
  const digits = String(Math.round(Math.abs(ns))).padStart(power + 1, "0");
  const point = digits.length - power;
  const decimals = Math.max(0, power - (String(Math.round(resolution)).length - 1));
  const fraction = digits.slice(point, point + decimals).replace(/\d{3}(?=\d)/g, "$&\u202f");
  return `${ns < 0 ? "−" : ""}${digits.slice(0, point)}${fraction && `.${fraction}`} ${unit}`;
}

/** The smallest of 1, 2, 5, 10, … nanoseconds that is at least `least`. */
export function roundStep(least: number): number {
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return ([1, 2, 5].find((factor) => factor * power >= least) ?? 10) * power;
}
