/** Which steps the page is about, and the means over them. */
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Option } from "../components/controls";
import type { StepEntry } from "../generated/steps";
import { useFormat } from "./unit";

/** The `step` that asks for the whole recording. */
export const WHOLE = "whole";

/** Whether a `step` names all steps of one stage of a server. */
export const isStage = (step?: string) => ["prefill", "mixed", "decode"].includes(step ?? "");

/** "7", or "7 (decode)". */
export function stepLabel({ name, stage, incomplete }: StepEntry): string {
  const notes = [stage, incomplete && "incomplete"].filter(Boolean);
  return notes.length ? `${name} (${notes.join(", ")})` : name;
}

/** The choices of a step picker. A profile without steps has only its whole recording. */
export function stepOptions(
  steps: readonly StepEntry[] | undefined,
  picked: string,
  stages: string[] = [],
): Option<string>[] {
  const whole = { value: WHOLE, label: "Whole recording" };
  if (steps?.length === 0) return [{ ...whole, value: picked === WHOLE ? WHOLE : "" }];
  const each = (steps ?? []).map((step) => ({ value: step.name, label: stepLabel(step) }));
  const ofStages = stages.map((stage) => ({ value: stage, label: `All ${stage} steps` }));
  return [{ value: "", label: "All steps" }, ...ofStages, whole, ...each];
}

/** The `step_count` of the nearest result that has one: what its sums are over. Null without steps. */
export const StepCountContext = createContext<number | null>(null);

export function useStepCount(): number | null {
  return useContext(StepCountContext);
}

/** Formats for a chart, which show a sum as its mean for a step. Without steps they show the sum. */
export function useMeanFormat() {
  const steps = useStepCount() ?? 1;
  const { time, number } = useFormat();
  return {
    time: (us: number | null) => time(us === null ? null : us / steps),
    count: (count: number) => number(count / steps),
  };
}
