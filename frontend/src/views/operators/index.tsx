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
    "operators.row": { name: string; shapes: string | null };
    "operators.below": NoProps;
  }
}

type Row = { name: string; calls: number; host_total_us: number };

const COLUMNS: Column<Row>[] = [
  { key: "name", title: "Name" },
  { key: "calls", title: "Calls" },
  { key: "host_total_us", title: "Total", bar: true, hint: "The time of all calls." },
];

function OperatorsPage() {
  return (
    <Loaded query={useApi<{ answer: string; warnings: string[]; rows: Row[] }>("operators")}>
      {({ answer, warnings, rows }) => (
        <>
          <Answer>{answer}</Answer>
          <Warnings warnings={warnings} />
          <Section title="Operators">
            <Table
              id="operators"
              label="Operators"
              rows={rows}
              columns={COLUMNS}
              sort="-host_total_us"
              rowKey={(row) => row.name}
              trace={({ name }) => ({ name })}
              expand={({ name }) => <Slot name="operators.row" props={{ name, shapes: null }} />}
            />
          </Section>
          <Slot name="operators.below" props={{}} />
        </>
      )}
    </Loaded>
  );
}

export default { page: { name: "operators", component: OperatorsPage } } satisfies View;
