import { panel, type View } from "../../ui";
import { PathSummary } from "./PathSummary";
import { PathToggle } from "./PathToggle";

export default {
  panels: [panel("idle.analysis", PathSummary), panel("trace.toolbar", PathToggle)],
} satisfies View;
