import { useMemo, useRef } from "preact/hooks";
import type { Queue, QueueSlice } from "../../generated/idle";
import {
  Chart,
  type ChartInstance,
  type ChartOption,
  Legend,
  Loaded,
  openTrace,
  tooltip,
  trimZeros,
  useApi,
  useColors,
  useFormat,
} from "../../ui";

const SLICES = 2000;
const SLICES_IN_TRACE = 40;

function Depths({ slices }: { slices: QueueSlice[] }) {
  const colors = useColors();
  const format = useFormat();
  const [depth, idle] = [colors.category("compute"), colors.category("idle")];
  const option = useMemo((): ChartOption => {
    const area = (color: string, value: (slice: QueueSlice) => number) => ({
      type: "line" as const,
      step: "end" as const,
      symbol: "none",
      color,
      lineStyle: { width: 0 },
      areaStyle: { opacity: 1 },
      emphasis: { disabled: true },
      data: slices.map((slice) => [slice.start_ns, value(slice)]),
    });
    return {
      grid: { top: 12 },
      xAxis: {
        type: "value",
        min: "dataMin",
        max: "dataMax",
        splitLine: { show: false },
        axisLabel: {
          formatter: (ns: number) => trimZeros(format.timeNs(ns)),
          showMinLabel: false,
          showMaxLabel: false,
        },
      },
      yAxis: [
        { type: "value", minInterval: 1 },
        { type: "value", max: 1, show: false, inverse: true },
      ],
      tooltip: {
        trigger: "axis",
        formatter: (points) => {
          const slice = slices[[points].flat()[0]?.dataIndex ?? -1];
          if (!slice) return "";
          const [least, most] = [slice.least, slice.most].map(format.count);
          return tooltip(`At ${format.timeNs(slice.start_ns)}`, [
            ["Queue depth", least === most ? `${most}` : `${least} to ${most}`, depth],
            ["Idle", format.share(slice.idle_share), idle],
          ]);
        },
      },
      series: [
        { ...area(idle, (slice) => slice.idle_share), yAxisIndex: 1 },
        area(depth, (slice) => slice.most),
      ],
    };
  }, [slices, format, depth, idle]);

  const width = useRef(0);
  width.current = slices[0] ? (slices[0].end_ns - slices[0].start_ns) * SLICES_IN_TRACE : 0;
  const openOnClick = (chart: ChartInstance) =>
    chart.getZr().on("click", ({ offsetX, offsetY }) => {
      if (!chart.containPixel("grid", [offsetX, offsetY])) return;
      const at = chart.convertFromPixel({ xAxisIndex: 0 }, offsetX);
      openTrace({ from: Math.round(Math.max(0, at - width.current)), to: Math.round(at + width.current) });
    });
  return (
    <>
      <Chart label="Queue depth over time" option={option} height={170} onInit={openOnClick} />
      <Legend
        items={[
          { name: "Queue depth", color: depth, hint: "The most in each slice of time." },
          {
            name: "Idle",
            color: idle,
            hint: "The idle share of each slice of time, drawn from the top down.",
          },
        ]}
      />
    </>
  );
}

export function QueueChart({ device }: { device: string }) {
  const query = useApi<Queue>("idle/queue", { device, slices: SLICES });
  return <Loaded query={query}>{({ slices }) => <Depths slices={slices} />}</Loaded>;
}
