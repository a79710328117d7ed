import { expect, test } from "vitest";
import { parseRange } from "./model";
import { exactTime, roundStep } from "./time";

const spaced = (text: string) => text.replaceAll("\u202f", " ");

test("a time keeps its nanoseconds at the end of an hour", () => {
  expect(spaced(exactTime(3_599_999_999_121))).toBe("3599.999 999 121 s");
  expect(spaced(exactTime(-1_500))).toBe("−1.500 µs");
  expect(exactTime(0)).toBe("0 ns");
});

test("ticks have one unit and the digits that their step needs", () => {
  expect(exactTime(500_000, 500_000, 2_000_000)).toBe("0.5 ms");
  expect(exactTime(20_000_000, 20_000_000, 134_000_000)).toBe("20 ms");
  expect([0.2, 3, 11, 60, 100].map(roundStep)).toEqual([1, 5, 20, 100, 100]);
});

test("a range in the URL must be two times in order", () => {
  expect(parseRange("1.5", "7.2")).toEqual({ start: 1, end: 8 });
  expect(parseRange("4", "4")).toEqual({ start: 4, end: 5 });
  const wrong = [["x", "3"], ["5", "3"], ["", "3"], ["1", "1e30"], ["1"]];
  for (const [start, end] of wrong) expect(parseRange(start, end)).toBeNull();
});
