import { useMemo } from "preact/hooks";
import type { ActionRow, FunctionRow, Report } from "../../generated/actions";
import { Badge, type Column, Hint, knownColumns, Section, Table, TraceLink } from "../../ui";

const NOTES: Record<Report["form"], string> = {
  extended: "An indented action is part of the one above it, so the rows do not add up.",
  short: "Indented actions are part of the one above. A short report has no calls and no total.",
  trace: "Lightning's ranges in a trace. An indented one is part of the one above it.",
  functions:
    "Open an action for its functions, which are counted until another action starts inside it. Where its time stops there too, its total is unknown.",
  excerpt: "Only the longest ranges of the last trace, as PyTorchProfiler prints them, with names cut short.",
};

const FUNCTIONS: Column<FunctionRow>[] = [
  { key: "name", title: "Function", kind: "text" },
  { key: "calls", title: "Calls" },
  { key: "primitive_calls", title: "Primitive calls", hint: "Without recursive calls." },
  { key: "self_us", title: "Self", hint: "Without the functions that it calls (tottime).", bar: true },
  { key: "total_us", title: "Total", hint: "With the functions that it calls (cumtime).", bar: true },
];

function ActionName({ row, report, isTree }: { row: ActionRow; report: Report; isTree: boolean }) {
  const { worker, span } = report;
  return (
    <span
      class={`actions-name ${row.kind === "total" ? "actions-total" : ""}`}
      style={{ "--indent": row.indent }}
    >
      <TraceLink class="name" title={row.name} event={row.event_id} params={{ worker, span }}>
        {row.name}
      </TraceLink>
      {row.kind === "module" && <Badge>module</Badge>}
      {row.nesting === "partly" && (
        <span class="muted">
          <Hint text="Some of its calls may lie outside the action above, such as those of the sanity check.">
            partly
          </Hint>
        </span>
      )}
      {row.nesting === "unknown" && isTree && (
        <span class="muted">
          <Hint text="It may overlap the actions beside it, so it is not taken off the unaccounted time.">
            may overlap
          </Hint>
        </span>
      )}
    </span>
  );
}

export function ActionTable({ report }: { report: Report }) {
  const { rows, functions, form } = report;
  const columns = useMemo(() => {
    const isTree = form !== "excerpt" && (form !== "functions" || rows.some((row) => row.parent));
    const all: Column<ActionRow>[] = [
      {
        key: "name",
        title: "Action",
        render: (row) => <ActionName row={row} report={report} isTree={isTree} />,
      },
      { key: "parent", title: "Inside", hidden: true },
      { key: "mean_us", title: "Mean" },
      { key: "calls", title: "Calls" },
      { key: "total_us", title: "Total", bar: true },
      { key: "total_share", title: "Percentage", hint: "Of the Total row." },
      {
        key: "unaccounted_us",
        title: "Unaccounted",
        hint: "Its time outside the actions indented under it. Unknown if they add up to more.",
      },
      { key: "device_us", title: "Device", hint: "Device work that was launched during it." },
    ];
    return knownColumns(all, rows);
  }, [report, rows, form]);
  const functionsOf = ({ name }: ActionRow) => (
    <Table
      label="Functions"
      rows={functions}
      where={["action", name]}
      columns={FUNCTIONS}
      maxHeight="320px"
    />
  );
  return (
    <Section title="All actions">
      <p class="muted">{NOTES[form]}</p>
      <Table
        id="actions"
        label="Actions"
        rows={rows}
        columns={columns}
        expand={form === "functions" ? functionsOf : undefined}
      />
    </Section>
  );
}
