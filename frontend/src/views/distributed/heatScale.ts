import type { ChartOption, Colors, Format } from "../../ui";

/** The colours of a heat map of times up to `max`, and their legend. */
export function heatScale(max: number, time: Format["time"], colors: Colors): ChartOption["visualMap"] {
  return {
    min: 0,
    max: max || 1,
    inRange: { color: colors.heat },
    text: [time(max), "0"],
    orient: "horizontal",
    right: 0,
    top: 0,
    itemWidth: 10,
    hoverLink: false,
  };
}
