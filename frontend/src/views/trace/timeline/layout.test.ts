import { expect, test } from "vitest";
import type { Track } from "../model";
import { AXIS_HEIGHT, type Band, laneAt, laneBox, layOut, Screen } from "./layout";

function track(id: string, lanes: number, main = true): Track {
  return { id, source: { isSelected: true }, entry: { kind: "thread", lanes, main } } as Track;
}

function arranged(pinned: string[] = [], expanded: string[] = []) {
  return { pinned: new Set(pinned), collapsed: new Set<string>(), expanded: new Set(expanded) };
}

const TRACKS = [track("deep", 40), track("stream", 2), track("minor", 9, false)];

test("deep lanes become thin until the main tracks fit", () => {
  const [deep, stream, minor] = layOut(TRACKS, arranged(), 400).bands as [Band, Band, Band];
  expect(AXIS_HEIGHT + minor.top).toBeLessThanOrEqual(400);
  expect([deep.lanes, deep.full, stream.full, minor.collapsed]).toEqual([40, 15, 2, true]);
  for (let lane = 0; lane < 40; lane++) expect(laneAt(deep, laneBox(deep, lane).top + 1)).toBe(lane);
});

test("a pinned track stays while the others scroll under it", () => {
  const layout = layOut(TRACKS, arranged(["stream"], ["deep"]), 400);
  const [stream, deep] = layout.bands as [Band, Band];
  const screen = new Screen(layout, 172, 200);
  expect(screen.top(stream)).toBe(AXIS_HEIGHT);
  expect([screen.bandAt(30), screen.bandAt(100)]).toEqual([stream, deep]);
  expect(screen.lanes(deep)).toEqual([10, 18]);
});
