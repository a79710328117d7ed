import { useMemo } from "preact/hooks";
import type { Peaks, RooflineRow } from "../../generated/operators";
import {
  Chart,
  type ChartOption,
  label,
  openTrace,
  tooltip,
  trimZeros,
  useColors,
  useFormat,
} from "../../ui";
import { computePeak } from "./Peaks";

/** Matrix products have the colour of their kernels' family. */
export const categoryOf = (family: string) => (family === "matmul" ? "gemm" : family);

/** From a power of ten below the values to somewhat above them. */
function extent(values: number[]): { min: number; max: number } {
  return { min: 10 ** Math.floor(Math.log10(Math.min(...values) / 1.3)), max: 2 * Math.max(...values) };
}

/** `points` have FLOPs, bytes and a time. The longest is first. */
export function RooflineChart({ points, peaks }: { points: RooflineRow[]; peaks: Peaks }) {
  const colors = useColors();
  const format = useFormat();
  const option = useMemo((): ChartOption => {
    const roofs = new Map<number, Set<string>>();
    for (const { precision } of points) {
      const peak = computePeak(peaks, precision);
      if (peak) roofs.set(peak, (roofs.get(peak) ?? new Set<string>()).add(precision ?? "peak"));
    }
    const tbPerS = peaks.gb_per_s ? peaks.gb_per_s / 1000 : null;
    const ridges = tbPerS ? [...roofs.keys()].map((peak) => peak / tbPerS) : [];
    const x = extent([...points.map((row) => row.flops_per_byte ?? 1), ...ridges]);
    const y = extent([...points.map((row) => row.tflop_per_s ?? 1), ...roofs.keys()]);
    const longest = points[0]?.time_us ?? 1;
    const families = [...new Set(points.map(({ family }) => family))].sort();
    const axisLabel = { showMaxLabel: false, formatter: (value: number) => trimZeros(format.number(value)) };
    const describe = (row: RooflineRow) =>
      tooltip(`${row.name} ${row.shapes?.replaceAll(", []", "") ?? ""}`, [
        ["Precision", row.precision ?? "unknown"],
        ["Calls", format.count(row.calls)],
        ["Time", format.time(row.time_us)],
        ["TFLOP/s", format.number(row.tflop_per_s)],
        ["FLOPs per byte", format.number(row.flops_per_byte)],
        ["Of roofline", format.share(row.roofline_share)],
      ]);
    return {
      legend: { data: families.map(label) },
      tooltip: { formatter: (item) => describe(points[indexOf(item)] as RooflineRow) },
      grid: { top: 56, right: 20 },
      xAxis: { type: "log", ...x, axisLabel, name: "FLOPs per byte", nameLocation: "middle", nameGap: 26 },
      yAxis: { type: "log", ...y, axisLabel, name: "TFLOP/s" },
      series: [
        ...[...roofs].map(([peak, precisions]) => ({
          type: "line" as const,
          silent: true,
          symbol: "none",
          color: colors.ui.muted,
          endLabel: {
            show: true,
            formatter: () => [...precisions].join(", "),
            color: colors.ui.muted,
            align: "right" as const,
            offset: [-10, -9],
          },
          data: [x.min, tbPerS ? peak / tbPerS : x.min, x.max].map((at) => [
            at,
            tbPerS ? Math.min(peak, at * tbPerS) : peak,
          ]),
        })),
        ...families.map((family) => ({
          type: "scatter" as const,
          name: label(family),
          color: colors.category(categoryOf(family)),
          itemStyle: { opacity: 0.75, borderColor: colors.ui.surface },
          data: points.flatMap((row, index) => {
            const symbolSize = 7 + 17 * Math.sqrt(row.time_us / longest);
            const value = [row.flops_per_byte ?? 0, row.tflop_per_s ?? 0, index];
            return row.family === family ? [{ value, symbolSize }] : [];
          }),
        })),
      ],
    };
  }, [points, peaks, colors, format]);
  return (
    <Chart
      label="Achieved TFLOP/s against FLOPs per byte, under the device's peaks"
      option={option}
      height={320}
      onClick={(event) => openTrace({ event: points[indexOf(event)]?.event_id })}
    />
  );
}

/** A point's third value is its position. */
function indexOf(item: unknown): number {
  return (item as { value: number[] }).value[2] ?? 0;
}
