import { expect, test } from "vitest";
import { formatIn, signed, trimZeros, UNKNOWN } from "./format";

const format = formatIn("auto");

test.each([
  [0, "0"],
  [0.032, "32 ns"],
  [1, "1.00 µs"],
  [999.4, "999 µs"],
  [999.6, "1.00 ms"],
  [12_449, "12.4 ms"],
  [-1500, "-1.50 ms"],
  [3.6e9, "3,600 s"],
])("%d µs reads %s", (us, text) => expect(format.time(us)).toBe(text));

test("a picked unit is kept at any size", () => {
  expect(formatIn("us").time(1_234_567)).toBe("1,234,567 µs");
  expect(formatIn("s").time(12.34)).toBe("0.0000123 s");
  expect(formatIn("ms").timeNs(2_500_000)).toBe("2.50 ms");
});

test("bytes are binary and rates decimal", () => {
  expect([512, 1020, 2 ** 29, 2.094e9].map(format.bytes)).toEqual([
    "512 B",
    "0.996 KiB",
    "512 MiB",
    "1.95 GiB",
  ]);
  expect(format.si(2.5e9, "B/s")).toBe("2.50 GB/s");
});

test("a small share is not shown as none", () => {
  expect([0, 0.0001, 0.0123, 0.5, 1].map(format.share)).toEqual(["0%", "<0.1%", "1.2%", "50.0%", "100%"]);
});

test("unknown is never shown as a number", () => {
  const { time, timeNs, bytes, share, count, number } = format;
  for (const formatter of [time, timeNs, bytes, share, count, number]) {
    expect([null, undefined, Number.NaN].map(formatter)).toEqual([UNKNOWN, UNKNOWN, UNKNOWN]);
  }
  expect([true, false, null].map(format.flag)).toEqual(["Yes", "No", UNKNOWN]);
});

test("changes carry their sign", () => {
  expect([1500, -1500, 0].map((us) => signed(format.time, us))).toEqual(["+1.50 ms", "−1.50 ms", "0"]);
});

test("axis labels lose only trailing decimal zeros", () => {
  expect(["20.0 ms", "1.50 s", "100 µs", "1.05 s"].map(trimZeros)).toEqual([
    "20 ms",
    "1.5 s",
    "100 µs",
    "1.05 s",
  ]);
});
