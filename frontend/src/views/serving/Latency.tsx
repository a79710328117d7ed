import type { Overview, StageRow } from "../../generated/overview";
import { type Column, label, Section, Table, ViewLink } from "../../ui";

const percentile = (percent: number) => `The step time that ${percent}% of these steps do not exceed.`;

const COLUMNS: Column<StageRow>[] = [
  { key: "name", title: "Stage", render: ({ name }) => (name === "step" ? "Any" : label(name)) },
  { key: "steps", title: "Steps" },
  { key: "median_us", title: "Median", hint: "Of the step times, which last until the device work is done." },
  { key: "p90_us", title: "p90", hint: percentile(90) },
  { key: "p99_us", title: "p99", hint: percentile(99) },
  { key: "max_us", title: "Max" },
  { key: "total_us", title: "Total" },
  { key: "time_share", title: "Share", hint: "Of the time of all steps.", bar: true },
  {
    key: "slowest_step",
    title: "Slowest",
    width: 100,
    render: ({ slowest_step }) => (
      <ViewLink view="trace" params={{ step: slowest_step }}>
        Step {slowest_step}
      </ViewLink>
    ),
  },
];

export function Latency({ overview }: { overview: Overview }) {
  if (!overview.stages.length) return null;
  return (
    <Section
      title="Latency"
      hint="Prefill reads prompts, decode adds a token to each request, and a mixed step does both."
      actions={
        <span class="muted">
          A step is a call of <code>{overview.step_range}</code>
        </span>
      }
    >
      <Table label="Stages" rows={overview.stages} columns={COLUMNS} bare />
    </Section>
  );
}
