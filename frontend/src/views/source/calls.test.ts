import { expect, test } from "vitest";
import type { FunctionRow } from "../../generated/source";
import { type Caller, callersOf, linked, selfTime } from "./calls";

const row = (name: string, parent: number | null, host_self_us: number, kind = "user") =>
  ({ name, parent, host_self_us, kind }) as FunctionRow;
const times = (callers: Caller[]) => callers.map(({ name, time_us }) => [name, time_us]);

test("a function's self time, with its backward work, is split among its callers", () => {
  const tree = linked([
    row("(all)", null, 0),
    row("main", 0, 100),
    row("leaf", 1, 1),
    row("helper", 1, 100),
    row("leaf", 3, 2),
    row("(backward)", 4, 4, "backward"),
  ]);
  const leaf = selfTime(tree, "leaf", "host");
  expect(leaf.time_us).toBe(7);
  const callers = callersOf(leaf);
  expect(times(callers)).toEqual([
    ["helper", 6],
    ["main", 1],
  ]);
  expect(callers.map((caller) => times(callersOf(caller)))).toEqual([[["main", 6]], []]);
});
