import { expect, test } from "vitest";
import { byteInterval, parseSize, timesIn } from "./units";

test("sizes are read with binary prefixes", () => {
  expect(["512", "64k", "1.5 GiB", "2MB", "3 b"].map(parseSize)).toEqual([
    512, 65536, 1610612736, 2097152, 3,
  ]);
  expect(["", "big", "-1", "1e9", "99999999999 t"].map(parseSize)).toEqual([null, null, null, null, null]);
});

test("a narrow window gets more digits", () => {
  expect(timesIn(0, 160e6, 10)(20e6)).toBe("20 ms");
  expect(timesIn(134_000_000, 134_010_000, 10)(134_002_000)).toBe("134.002 ms");
});

test("byte axes step by a power of two", () => {
  expect([0, 5, 9.5 * 2 ** 30].map(byteInterval)).toEqual([1, 1, 2 ** 31]);
});
