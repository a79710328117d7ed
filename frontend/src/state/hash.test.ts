import { expect, test } from "vitest";
import { formatHash, parseHash, patched, stateForView } from "./hash";

test("any name survives the URL", () => {
  const state = { run: "a&b=c/é #1+%", name: "aten::add" };
  expect(parseHash(formatHash(state))).toEqual(state);
  expect(formatHash({ run: "a=b c" })).toBe("#profiler&run=a%3Db%20c");
});

test("a hand-edited URL is read as far as it goes", () => {
  expect(parseHash("#profiler&&run=100%&junk&view=kernels")).toEqual({ run: "100%", view: "kernels" });
});

test("null removes a key, undefined keeps it, and zero is a value", () => {
  expect(patched({ a: "1", b: "2" }, { a: null, b: undefined, c: 0 })).toEqual({ b: "2", c: "0" });
});

test("another view keeps the selection and TensorBoard's own keys, and nothing else", () => {
  const state = { view: "kernels", run: "r", step: "3", group: "launch", regexInput: "loss" };
  expect(stateForView(state, "trace", { event: 7 })).toEqual({
    view: "trace",
    run: "r",
    step: "3",
    regexInput: "loss",
    event: "7",
  });
});

test("a link to another run or worker drops what belonged to the old one", () => {
  const state = { run: "r", worker: "w", span: "s", step: "3" };
  expect(stateForView(state, "idle", { run: "q" })).toEqual({ view: "idle", run: "q" });
  expect(stateForView(state, "idle", { worker: "v" })).toEqual({
    view: "idle",
    run: "r",
    worker: "v",
    step: "3",
  });
});
