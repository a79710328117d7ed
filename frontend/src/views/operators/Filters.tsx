/** Narrows Operators and Kernels to the work of one phase or module. */
import type { Filters as Choices } from "../../generated/operators";
import { label, MOST_OPTIONS, Picker, Select, useApi, useMatching, useUrlState, useUrlValue } from "../../ui";

/** The parameters that every request of these pages takes. */
export const useFilters = () => ({ phase: useUrlValue("phase"), module: useUrlValue("module") });

/** It stands outside the page's reply, so that a filter which fits nothing can be cleared. */
export function Filters() {
  const [phase, setPhase] = useUrlState("phase");
  const [module, setModule] = useUrlState("module");
  const { data } = useApi<Choices>("operators/filters", { step: null, paged: "modules" });
  const { rows, ...matching } = useMatching(data?.modules, MOST_OPTIONS);
  const phases = [...new Set(["", ...(data?.phases ?? []), phase])];
  const modules = [
    { value: "", label: "All" },
    ...(data?.classes ?? []).map((value) => ({ value, label: `Every ${value}` })),
    ...(rows ?? []).map(({ name }) => ({ value: name, label: name })),
  ];
  const [hasPhases, hasModules] = [phases.length > 1, modules.length > 1 || module !== ""];
  if (data && !hasPhases && !hasModules) return null;
  return (
    <div class="controls">
      <Select
        label="Phase"
        value={phase}
        options={phases.map((value) => ({ value, label: value ? label(value) : "All" }))}
        onChange={setPhase}
      />
      {hasModules && (
        <Picker
          label="Module"
          hint="The work of a module and of those inside it, forward and backward."
          value={module}
          options={modules}
          onChange={setModule}
          {...matching}
        />
      )}
    </div>
  );
}
