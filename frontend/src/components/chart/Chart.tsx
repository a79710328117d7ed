import type { EChartsOption } from "echarts";
import type { ECElementEvent, EChartsType } from "echarts/core";
import { useLayoutEffect, useRef } from "preact/hooks";
import { useColors } from "../../state/theme";
import { createChart } from "./echarts";
import { withTextTooltips } from "./tooltip";
import "./chart.css";

export type ChartOption = EChartsOption;
export type ChartInstance = EChartsType;
export type ChartEvent = ECElementEvent;

interface ChartProps {
  /** What the chart shows, for screen readers. */
  label: string;
  /** Keep it in `useMemo`: a new option redraws the chart and resets its zoom. */
  option: ChartOption;
  height?: number;
  onClick?: (event: ChartEvent) => void;
  /** Called with each new ECharts instance (a change of theme makes one), to listen to other events. */
  onInit?: (chart: ChartInstance) => void;
}

export function Chart({ label, option, height = 240, onClick, onInit }: ChartProps) {
  const colors = useColors();
  const element = useRef<HTMLDivElement>(null);
  const instance = useRef<ChartInstance | null>(null);
  const handlers = useRef({ onClick, onInit });
  handlers.current = { onClick, onInit };

  useLayoutEffect(() => {
    if (!element.current) return;
    const chart = createChart(element.current, colors);
    instance.current = chart;
    chart.on("click", (event) => handlers.current.onClick?.(event));
    handlers.current.onInit?.(chart);
    const observer = new ResizeObserver(() => chart.resize());
    observer.observe(element.current);
    return () => {
      observer.disconnect();
      chart.dispose();
    };
  }, [colors]);

  // New colours mean a new, empty instance.
  useLayoutEffect(() => {
    instance.current?.setOption(withTextTooltips(option), { notMerge: true });
  }, [option, colors]);

  return <div ref={element} class="chart" role="img" aria-label={label} style={{ height: `${height}px` }} />;
}
