import type { CompileWorkers, NamedCoverage } from "../../generated/compile";
import {
  type Column,
  knownColumns,
  Loaded,
  Section,
  Segmented,
  Table,
  useApi,
  useUrlChoice,
  Warnings,
} from "../../ui";
import { HINTS } from "./definitions";

const PARTS = [
  { value: "steps", label: "By step" },
  { value: "workers", label: "By worker" },
] as const;

const columns = (title: string): Column<NamedCoverage>[] => [
  { key: "name", title },
  { key: "unique_graphs", title: "Unique graphs", hint: HINTS.graphs },
  { key: "graph_calls", title: "Graph calls", hint: HINTS.calls },
  { key: "captured_operators", title: "Captured operators", hint: HINTS.operators },
  { key: "total_operators", title: "Total operators" },
  { key: "operator_share", title: "Operator share", hint: HINTS.operators },
  { key: "time_share", title: "Host time share", hint: HINTS.time },
  { key: "device_share", title: "Device time share", hint: HINTS.device },
];

function Workers() {
  return (
    <Loaded query={useApi<CompileWorkers>("compile/workers")}>
      {({ answer, warnings, workers }) => (
        <>
          <p>{answer}</p>
          <Warnings warnings={warnings} />
          <Table
            id="workers"
            label="Workers"
            rows={workers}
            columns={knownColumns(columns("Worker"), workers)}
          />
        </>
      )}
    </Loaded>
  );
}

/** The other workers' traces are read only when the user asks for them. */
export function CoverageParts({ steps }: { steps: NamedCoverage[] }) {
  const [part, setPart] = useUrlChoice("by", ["steps", "workers"]);
  return (
    <Section
      title="Coverage in parts"
      actions={<Segmented label="Parts" value={part} options={PARTS} onChange={setPart} />}
    >
      {part === "workers" ? (
        <Workers />
      ) : steps.length ? (
        <Table id="steps" label="Steps" rows={steps} columns={knownColumns(columns("Step"), steps)} />
      ) : (
        <p class="muted">This profile has no steps.</p>
      )}
    </Section>
  );
}
