import { expect, test } from "vitest";
import { type FlameBar, flameBars, neighbour } from "./flame";

const NODES = [
  { name: "all", parent: null, value: 8 },
  { name: "small", parent: 0, value: 2 },
  { name: "large", parent: 0, value: 4 },
  { name: "inner", parent: 1, value: 1 },
];
const places = (bars: FlameBar[]) => bars.map((bar) => [bar.position, bar.depth, bar.left, bar.width]);

test("children lie under their parent, the widest first", () => {
  expect(places(flameBars(NODES, 0, 0))).toEqual([
    [0, 0, 0, 1],
    [2, 1, 0, 0.5],
    [1, 1, 0.5, 0.25],
    [3, 2, 0.5, 0.125],
  ]);
});

test("zooming keeps the ancestors and brings out narrow bars", () => {
  expect(flameBars(NODES, 0, 0.2)).toHaveLength(3);
  expect(places(flameBars(NODES, 1, 0.2))).toEqual([
    [0, 0, 0, 1],
    [1, 1, 0, 1],
    [3, 2, 0, 0.5],
  ]);
});

test("arrow keys move between bars", () => {
  const bars = flameBars(NODES, 0, 0);
  const keys = ["ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight"];
  expect(keys.map((key) => neighbour(bars, bars[2] as FlameBar, key)?.position)).toEqual([
    0,
    3,
    2,
    undefined,
  ]);
});
