/** The parts of ECharts that the page uses, and its look in each theme. */
import { BarChart, CustomChart, HeatmapChart, LineChart, PieChart, ScatterChart } from "echarts/charts";
import {
  DataZoomInsideComponent,
  DataZoomSliderComponent,
  GridComponent,
  LegendComponent,
  MarkAreaComponent,
  MarkLineComponent,
  MarkPointComponent,
  TooltipComponent,
  VisualMapContinuousComponent,
} from "echarts/components";
import { type EChartsType, init, use } from "echarts/core";
import { CanvasRenderer } from "echarts/renderers";
import type { Colors } from "../../lib/palette";

use([
  BarChart,
  CustomChart,
  HeatmapChart,
  LineChart,
  PieChart,
  ScatterChart,
  DataZoomInsideComponent,
  DataZoomSliderComponent,
  GridComponent,
  LegendComponent,
  MarkAreaComponent,
  MarkLineComponent,
  MarkPointComponent,
  TooltipComponent,
  VisualMapContinuousComponent,
  CanvasRenderer,
]);

function themeOf({ ui, allSeries, heat, theme }: Colors): object {
  const textStyle = { color: ui.muted };
  const axis = {
    axisLine: { lineStyle: { color: ui.border } },
    axisTick: { show: false },
    axisLabel: { ...textStyle, hideOverlap: true },
    nameTextStyle: textStyle,
    splitLine: { lineStyle: { color: ui.grid } },
  };
  const label = { color: ui.text, textBorderWidth: 0 };
  return {
    darkMode: theme === "dark",
    animation: false,
    color: allSeries,
    textStyle: { fontFamily: getComputedStyle(document.body).fontFamily },
    // The axes' labels and names stay inside these margins.
    grid: { left: 8, right: 12, top: 36, bottom: 8, outerBoundsMode: "same", outerBoundsContain: "all" },
    categoryAxis: axis,
    valueAxis: axis,
    logAxis: axis,
    legend: {
      top: 0,
      left: 0,
      bottom: "auto",
      icon: "roundRect",
      itemWidth: 10,
      itemHeight: 10,
      itemGap: 14,
      textStyle: { color: ui.text },
      inactiveColor: ui.border,
      pageTextStyle: textStyle,
    },
    tooltip: {
      confine: true,
      transitionDuration: 0,
      backgroundColor: ui.raised,
      borderColor: ui.border,
      textStyle: { color: ui.text, fontSize: 12 },
    },
    dataZoom: { textStyle, borderColor: ui.border },
    visualMap: { textStyle, color: heat.toReversed() },
    pie: { label, itemStyle: { borderColor: ui.surface, borderWidth: 2 } },
    markLine: { label, symbol: "none", lineStyle: { color: ui.muted } },
    markArea: { label: { ...label, ...textStyle } },
  };
}

export function createChart(element: HTMLElement, colors: Colors): EChartsType {
  return init(element, themeOf(colors));
}
