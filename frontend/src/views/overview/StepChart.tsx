import { useMemo } from "preact/hooks";
import type { StepRow } from "../../generated/overview";
import { type ColumnSeries, openTrace, StackedColumns, useFormat } from "../../ui";

export function traceOf(step: StepRow) {
  return { from: step.start_ns, to: step.end_ns };
}

/** A column for each step, which opens that step in Trace. One step alone needs no chart. */
export function StepChart(props: {
  label: string;
  steps: StepRow[];
  series: ColumnSeries[];
  legend?: boolean;
}) {
  const { steps, ...rest } = props;
  const { time } = useFormat();
  const columns = useMemo(
    () => steps.map(({ name, incomplete }) => `Step ${name}${incomplete ? " (incomplete)" : ""}`),
    [steps],
  );
  if (steps.length < 2) return null;
  const open = (column: number) => openTrace(traceOf(steps[column] as StepRow));
  return <StackedColumns {...rest} columns={columns} format={time} height={200} onClick={open} />;
}
