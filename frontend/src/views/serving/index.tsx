import { panel, type View } from "../../ui";
import { Graphs } from "./Graphs";
import { Latency } from "./Latency";
import { StepRangePicker } from "./StepRangePicker";

export default {
  panels: [panel("topbar", StepRangePicker), panel("overview.top", Latency), panel("kernels.below", Graphs)],
} satisfies View;
