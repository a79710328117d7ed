const TIME_UNITS = [
  ["s", 1e9],
  ["ms", 1e6],
  ["µs", 1e3],
  ["ns", 1],
] as const;

/** Times in a window, with as many digits as it takes to tell `parts` of it apart. */
export function timesIn(start: number, end: number, parts: number): (ns: number) => string {
  const [unit, size] = TIME_UNITS.find(([, size]) => end >= size) ?? TIME_UNITS[3];
  const step = Math.max((end - start) / parts, 1);
  const decimals = Math.max(0, Math.ceil(Math.log10(size / step)));
  return (ns) => `${Number((ns / size).toFixed(decimals))} ${unit}`;
}

/** A round distance between the lines of an axis of bytes that reaches `highest`. */
export function byteInterval(highest: number): number {
  return 2 ** Math.max(0, Math.ceil(Math.log2(highest / 6)));
}

/** From "512", "64k" or "1.5 GiB". Prefixes are binary, as everywhere on the page. */
export function parseSize(text: string): number | null {
  const [, number, prefix = ""] = text.trim().match(/^(\d+\.?\d*|\.\d+)\s*(?:([kmgt])i?)?b?$/i) ?? [];
  const bytes = Math.round(Number(number) * 1024 ** (prefix ? "kmgt".indexOf(prefix.toLowerCase()) + 1 : 0));
  return Number.isSafeInteger(bytes) ? bytes : null;
}
