import { useMemo } from "preact/hooks";
import { trimZeros } from "../../lib/format";
import { Chart, type ChartOption } from "./Chart";
import { type TooltipRow, tooltip } from "./tooltip";

export interface ColumnSeries {
  name: string;
  color: string;
  /** One for each column. */
  values: (number | null)[];
}

interface StackedColumnsProps {
  label: string;
  /** The columns' labels. Keep these and `series` in `useMemo`. */
  columns: string[];
  series: ColumnSeries[];
  format: (value: number | null) => string;
  height?: number;
  /** False where a legend already stands beside the chart. */
  legend?: boolean;
  onClick?: (column: number) => void;
}

const ZOOM_FROM_COLUMNS = 80;

/** One stacked column for each step or worker. */
export function StackedColumns(props: StackedColumnsProps) {
  const { label, columns, series, format, height, legend = true, onClick } = props;
  const clickable = Boolean(onClick);
  const option = useMemo((): ChartOption => {
    const zoom = columns.length > ZOOM_FROM_COLUMNS;
    const describe = (at: number) =>
      tooltip(
        columns[at] ?? "",
        series.map(({ name, values, color }): TooltipRow => [name, format(values[at] ?? null), color]),
      );
    return {
      legend: { type: "scroll", show: legend },
      tooltip: {
        trigger: "axis",
        axisPointer: { type: "shadow" },
        formatter: (points) => describe([points].flat()[0]?.dataIndex ?? 0),
      },
      grid: { top: legend ? 30 : 4, bottom: zoom ? 36 : 4 },
      dataZoom: zoom ? [{ type: "slider", height: 18, bottom: 8 }] : [],
      xAxis: { type: "category", data: columns },
      yAxis: { type: "value", splitNumber: 4, axisLabel: { formatter: (value) => trimZeros(format(value)) } },
      series: series.map(({ name, color, values }) => ({
        type: "bar",
        stack: "all",
        name,
        color,
        data: values,
        barMaxWidth: 56,
        cursor: clickable ? "pointer" : "default",
      })),
    };
  }, [columns, series, format, legend, clickable]);
  return <Chart label={label} option={option} height={height} onClick={(bar) => onClick?.(bar.dataIndex)} />;
}
