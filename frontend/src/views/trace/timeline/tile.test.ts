import { expect, test } from "vitest";
import { unpackNumbers } from "./tile";

test("packed numbers are base 32, lowest digit first, and exceed 32 bits", () => {
  expect(unpackNumbers("")).toEqual([]);
  expect(unpackNumbers("0O]1|O")).toEqual([0, 31, 32, 1023]);
  expect(unpackNumbers("^]]]]]]]1")).toEqual([2 ** 40 + 1]);
});
