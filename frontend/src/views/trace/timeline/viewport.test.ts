import { expect, test } from "vitest";
import { Viewport } from "./viewport";

const HOUR = 3_600_000_000_000;

function hour(): Viewport {
  return Object.assign(new Viewport({ start: 0, end: HOUR }), { width: 1000 });
}

test("zooming keeps the time under the pointer, down to nanoseconds", () => {
  const view = hour();
  const time = view.time(990);
  for (let step = 0; step < 60; step++) view.zoom(990, 0.5);
  expect(view.length).toBeCloseTo(10, 2);
  expect(view.time(990)).toBeCloseTo(time, 1);
});

test("the window stays inside the trace", () => {
  const view = hour();
  view.zoom(500, 0.25);
  view.pan(1e6);
  expect([view.start, view.end]).toEqual([HOUR * 0.75, HOUR]);
  view.zoom(0, 100);
  expect([view.start, view.end]).toEqual([0, HOUR]);
});
