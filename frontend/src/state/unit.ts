import { useMemo } from "preact/hooks";
import { type Format, formatIn, TIME_UNITS } from "../lib/format";
import { useUrlChoice } from "./url";

export function useTimeUnit() {
  return useUrlChoice("unit", TIME_UNITS);
}

/** The formatters, with times in the unit that the user picked. */
export function useFormat(): Format {
  const [unit] = useTimeUnit();
  return useMemo(() => formatIn(unit), [unit]);
}
