/** The call tree, walked from the top or from one function up. */
import type { FunctionRow } from "../../generated/source";
import { hashOf } from "../../lib/palette";
import { sortRows } from "../../lib/rows";

export type Weight = "host" | "device" | "idle";
export const WEIGHTS = ["host", "device", "idle"] as const;

/** So many paths keep a reply under 1 MB. The user may ask for more. */
export const FIRST_PATHS = 1200;
export const MOST_PATHS = 20_000;

export interface Branch {
  /** Short, and the same whatever else the tree holds. */
  key: string;
  name: string;
}

export type Linked<Row> = Row & Branch & { above: Linked<Row> | undefined; below: Linked<Row>[] };
export type Call = Linked<FunctionRow>;

const keyOf = (above: Branch | undefined, name: string) => hashOf(`${above?.key ?? ""};${name}`).toString(36);

/** For rows that come after their parent. */
export function linked<Row extends { name: string; parent: number | null }>(
  rows: readonly Row[],
): Linked<Row>[] {
  const found: Linked<Row>[] = [];
  for (const row of rows) {
    const above = found[row.parent ?? -1];
    const each: Linked<Row> = { ...row, key: keyOf(above, row.name), above, below: [] };
    above?.below.push(each);
    found.push(each);
  }
  return found;
}

/** Some rows of a tree, which have these positions in it, as a tree of their own. They must include their parents. */
export function subtree<Row extends { parent: number | null }>(
  rows: readonly Row[],
  positions: readonly number[],
): Row[] {
  const inOrder = sortRows([...rows.keys()], (at) => positions[at], false);
  const places = new Map(inOrder.map((at, place) => [positions[at], place]));
  return inOrder
    .map((at) => rows[at] as Row)
    .map((row) => ({ ...row, parent: places.get(row.parent ?? -1) ?? null }));
}

export const totalOf = (row: FunctionRow, weight: Weight) => row[`${weight}_total_us`] ?? 0;

/** A caller, direct or not, with the part of one function's self time that was spent under it. */
export interface Caller extends Branch {
  time_us: number;
  parts: { at: Call; time_us: number }[];
}

export function selfTime(tree: readonly Call[], name: string, weight: Weight): Caller {
  const parts = tree.flatMap((call) => {
    const at = call.kind === "backward" ? call.above : call;
    return at?.name === name ? [{ at, time_us: call[`${weight}_self_us`] ?? 0 }] : [];
  });
  return {
    key: keyOf(undefined, name),
    name,
    parts,
    time_us: parts.reduce((sum, part) => sum + part.time_us, 0),
  };
}

export function callersOf(called: Caller): Caller[] {
  const callers = new Map<string, Caller>();
  for (const { at, time_us } of called.parts) {
    if (!at.above?.above) continue;
    const { name } = at.above;
    const caller = callers.get(name) ?? { key: keyOf(called, name), name, time_us: 0, parts: [] };
    callers.set(name, caller);
    caller.time_us += time_us;
    caller.parts.push({ at: at.above, time_us });
  }
  return [...callers.values()].sort((a, b) => b.time_us - a.time_us);
}
