import {
  Answer,
  type Column,
  Loaded,
  type NoProps,
  Section,
  Slot,
  Table,
  useApi,
  type View,
  Warnings,
} from "../../ui";

declare module "../../registry" {
  interface Slots {
    "kernels.row": { name: string; operator: string | null };
    "kernels.below": NoProps;
  }
}

type Row = { name: string; calls: number; total_us: number };

const COLUMNS: Column<Row>[] = [
  { key: "name", title: "Name" },
  { key: "calls", title: "Calls" },
  { key: "total_us", title: "Total", bar: true, hint: "The time of all calls." },
];

function KernelsPage() {
  return (
    <Loaded query={useApi<{ answer: string; warnings: string[]; rows: Row[] }>("kernels")}>
      {({ answer, warnings, rows }) => (
        <>
          <Answer>{answer}</Answer>
          <Warnings warnings={warnings} />
          <Section title="Kernels">
            <Table
              id="kernels"
              label="Kernels"
              rows={rows}
              columns={COLUMNS}
              sort="-total_us"
              rowKey={(row) => row.name}
              trace={({ name }) => ({ name })}
              expand={({ name }) => <Slot name="kernels.row" props={{ name, operator: null }} />}
            />
          </Section>
          <Slot name="kernels.below" props={{}} />
        </>
      )}
    </Loaded>
  );
}

export default { page: { name: "kernels", component: KernelsPage } } satisfies View;
