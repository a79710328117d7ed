import type { Params } from "../api/client";
import { useApi } from "../api/useApi";
import { useMatching } from "../api/useRows";
import type { StepList } from "../generated/steps";
import { stepOptions } from "../state/steps";
import type { ChoiceProps } from "./controls";
import { MOST_OPTIONS, Picker } from "./Picker";

/** `of` names another profile than the selected one. Of many steps, it fetches those that match what is typed. */
export function StepPicker({ of, ...props }: Omit<ChoiceProps<string>, "options"> & { of?: Params }) {
  const list = useApi<StepList>("steps", { ...of, step: null, paged: "steps" }).data;
  const { rows, ...matching } = useMatching(list?.steps, MOST_OPTIONS);
  // That no step matches does not mean that there are none.
  const steps = rows?.length === 0 && rows !== list?.steps ? undefined : rows;
  return <Picker {...props} {...matching} options={stepOptions(steps, props.value, list?.stages)} />;
}
