import { panel, type View } from "../../ui";
import { RooflinePanel } from "./Roofline";
import { Utilisation } from "./Utilisation";

export default {
  panels: [panel("operators.below", RooflinePanel), panel("overview.breakdown", Utilisation)],
} satisfies View;
