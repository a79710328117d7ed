import type { Overview, StepRow } from "../../generated/overview";
import { Badge, type Column, Section, Table } from "../../ui";
import { DEVICE_PARTS, HINTS } from "./definitions";
import { traceOf } from "./StepChart";

const COLUMNS: Column<StepRow>[] = [
  {
    key: "name",
    title: "Step",
    render: ({ name, incomplete }) => (
      <>
        Step {name} {incomplete && <Badge tone="warning">incomplete</Badge>}
      </>
    ),
  },
  { key: "incomplete", title: "Incomplete", hidden: true },
  { key: "duration_us", title: "Step time", hint: HINTS.step, bar: true, width: 120 },
  { key: "host_us", title: "Host time", hint: HINTS.hostStep, width: 120 },
];

const WITH_DEVICE: Column<StepRow>[] = [
  ...COLUMNS,
  ...DEVICE_PARTS.map(({ key, name, hint }) => ({
    key,
    title: name,
    hint,
    value: (step: StepRow) => step.device?.[key],
  })),
];

export function Steps({ overview }: { overview: Overview }) {
  const columns = overview.devices.length ? WITH_DEVICE : COLUMNS;
  return (
    <Section title="Steps">
      <Table
        id="steps"
        label="Steps"
        rows={overview.steps}
        columns={columns}
        trace={traceOf}
        maxHeight="360px"
      />
    </Section>
  );
}
