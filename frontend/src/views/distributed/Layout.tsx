import { useMemo } from "preact/hooks";
import type { Distributed, GroupRow, ParallelismRow, StageRow, WorkerRow } from "../../generated/distributed";
import {
  Badge,
  Chart,
  type ChartOption,
  type Column,
  knownColumns,
  label,
  openView,
  Section,
  Select,
  Table,
  tooltip,
  UNKNOWN,
  useColors,
  useFormat,
  useUrlChoice,
  ViewLink,
} from "../../ui";
import { BANDWIDTHS } from "./Collectives";
import { heatScale } from "./heatScale";
import { HINTS } from "./hints";
import { rankList, withOthers, workerLabel } from "./names";

const FIGURES = [
  "exposed_communication",
  "computation",
  "lag",
  "wait",
  "bubble",
  "dataloader",
  "other",
] as const;
const LABELS_UP_TO_COLUMNS = 16;
const ROW_HEIGHT = 30;
const MOST_HEIGHT = 520;

function Grid({ job, figure }: { job: Distributed; figure: (typeof FIGURES)[number] }) {
  const { time } = useFormat();
  const colors = useColors();
  const { workers, grid_columns } = job;
  const rows = 1 + workers.reduce((most, each) => Math.max(most, each.grid_row), 0);
  const option = useMemo((): ChartOption => {
    const value = (worker: WorkerRow) => {
      const total = worker[`${figure}_us`];
      return total === null ? null : total / Math.max(worker.steps, 1);
    };
    const late = new Set(job.late.map((each) => each.worker));
    const columns = 1 + workers.reduce((most, each) => Math.max(most, each.grid_column), 0);
    const max = workers.reduce((most, each) => Math.max(most, value(each) ?? 0), 0);
    const titles = Array.from({ length: rows }, () => "");
    for (const { grid_row, pipeline_stage } of workers) {
      if (pipeline_stage !== null) titles[grid_row] = `Stage ${pipeline_stage}`;
    }
    const describe = (worker?: WorkerRow) =>
      worker
        ? tooltip(workerLabel(worker.name, worker.rank) + (worker.host ? ` on ${worker.host}` : ""), [
            [label(figure), time(value(worker))],
          ])
        : "";
    const hasRoom = columns <= LABELS_UP_TO_COLUMNS && rows * ROW_HEIGHT <= 2 * MOST_HEIGHT;
    return {
      tooltip: { formatter: (point) => describe(workers[[point].flat()[0]?.dataIndex ?? 0]) },
      grid: { top: 36, bottom: grid_columns ? 28 : 4 },
      visualMap: heatScale(max, time, colors),
      xAxis: {
        type: "category",
        name: grid_columns
          ? `Each column${titles[0] ? " of a stage" : ""} is one ${groupName(grid_columns)}`
          : "",
        nameLocation: "middle",
        nameGap: 10,
        axisLabel: { show: false },
        axisTick: { show: false },
        axisLine: { show: false },
        data: Array.from({ length: columns }, (_, at) => at),
      },
      yAxis: {
        type: "category",
        inverse: true,
        axisTick: { show: false },
        axisLine: { show: false },
        axisLabel: { interval: (at) => titles[at] !== titles[at - 1] },
        data: titles,
      },
      series: {
        type: "heatmap",
        progressive: 0,
        label: {
          show: hasRoom,
          formatter: ({ dataIndex }) => String(workers[dataIndex]?.rank ?? workers[dataIndex]?.name),
        },
        itemStyle: { borderColor: colors.ui.surface, borderWidth: hasRoom ? 2 : 0.5 },
        data: workers.map((each) => ({
          value: [each.grid_column, each.grid_row, value(each) ?? "-"],
          ...(late.has(each.name) && { itemStyle: { borderColor: colors.hue("red"), borderWidth: 3 } }),
        })),
      },
    };
  }, [job, figure, time, colors]);
  const open = (worker?: WorkerRow) =>
    worker && openView("overview", { worker: worker.name, span: worker.span });
  return (
    <Chart
      label={`${label(figure)} by place in the layout`}
      option={option}
      height={Math.min(rows * ROW_HEIGHT, MOST_HEIGHT) + 70}
      onClick={(cell) => open(workers[cell.dataIndex])}
    />
  );
}

function groupName(parallelism: GroupRow["parallelism"]): string {
  return parallelism === "unknown" ? "process group" : `${parallelism.replace("_", "-")}-parallel group`;
}

const KINDS: Column<ParallelismRow>[] = [
  { key: "parallelism", title: "Parallelism", render: (row) => label(row.parallelism) },
  { key: "groups", title: "Groups" },
  { key: "group_size", title: "Group size" },
  { key: "total_bytes", title: "Bytes", hint: "Of one rank's calls.", width: 84 },
  { key: "communication_us", title: "Duration", hint: "Of one rank's calls, with their waiting." },
  { key: "exposed_us", title: "Exposed", hint: HINTS.exposed },
  { key: "exposed_share", title: "Of the step", bar: true, width: 120 },
  ...BANDWIDTHS,
];

export function Layout({ job }: { job: Distributed }) {
  const known = FIGURES.filter((name) => job.workers.some((each) => each[`${name}_us`] !== null));
  const [chosen, setFigure] = useUrlChoice("color", FIGURES);
  const figure = known.includes(chosen) ? chosen : known[0];
  const hasGrid = figure && job.workers.length > 1;
  if (!job.parallelisms.length) return null;
  return (
    <Section
      title={job.layout ? `Layout: ${job.layout}` : "Layout"}
      hint={`What each process group is for, from its description or else from its collectives. Figures are means for a rank${job.step_count ? " and a step" : ""}. Late ranks are framed, and a click opens a rank's Overview.`}
      actions={
        hasGrid && (
          <Select
            label="Colour by"
            value={figure}
            options={known.map((value) => ({ value, label: label(value) }))}
            onChange={setFigure}
          />
        )
      }
    >
      {hasGrid && <Grid job={job} figure={figure} />}
      <Table bare label="Parallelisms" rows={job.parallelisms} columns={KINDS} />
    </Section>
  );
}

const STAGES: Column<StageRow>[] = [
  {
    key: "stage",
    title: "Stage",
    kind: "text",
    render: (row) => (
      <>
        Stage {row.stage} {row.sets_pace && <Badge tone="warning">sets the pace</Badge>}
      </>
    ),
  },
  { key: "ranks", title: "Ranks", kind: "text", value: (row) => rankList(row.ranks) },
  { key: "computation_us", title: "Compute", hint: HINTS.computation },
  { key: "work_us", title: "Work", hint: HINTS.work, bar: true, width: 140 },
  { key: "bubble_us", title: "Bubble", hint: HINTS.bubble },
  { key: "bubble_share", title: "Of the step", bar: true, width: 140 },
];

export function Stages({ job }: { job: Distributed }) {
  if (!job.pipeline_stages.length) return null;
  return (
    <Section
      title="Pipeline stages"
      hint={`For one rank${job.step_count ? " and a step" : ""}. Compute and work are medians, which a late rank does not move.`}
    >
      <Table bare label="Stages" rows={job.pipeline_stages} columns={STAGES} maxHeight="360px" />
    </Section>
  );
}

function nameOf({ name, description }: GroupRow): string {
  return description ? `${name} (${description})` : (name ?? "(no name)");
}

const GROUPS: Column<GroupRow>[] = [
  { key: "parallelism", title: "Parallelism", width: 120, render: (row) => label(row.parallelism) },
  { key: "ranks", title: "Ranks", kind: "text", value: (row) => rankList(row.ranks) || UNKNOWN },
  { key: "pipeline_stage", title: "Stage" },
  { key: "exposed_us", title: "Exposed", hint: HINTS.exposed, bar: true },
  {
    key: "wait_us",
    title: "Exposed waiting",
    hint: "The part of that before the last member arrives.",
    bar: true,
  },
  {
    key: "straggler",
    title: "Fault",
    kind: "text",
    value: ({ straggler, has_slow_link }) =>
      [straggler !== null && `Rank ${straggler}`, has_slow_link && "Slow link"].filter(Boolean).join(", "),
  },
];

export function Groups({ job }: { job: Distributed }) {
  const { groups, workers } = job;
  const columns = useMemo((): Column<GroupRow>[] => {
    const byRank = new Map(workers.map((each) => [each.rank, each]));
    const render = (group: GroupRow) => {
      const ranks = group.straggler === null ? group.ranks : [group.straggler, ...group.ranks];
      const members = ranks.flatMap((rank) => byRank.get(rank) ?? []);
      const [first] = members;
      const names = members.map(({ name }) => name);
      return first ? (
        <ViewLink view="trace" params={withOthers({ worker: first.name, span: first.span }, names)}>
          {nameOf(group)}
        </ViewLink>
      ) : (
        nameOf(group)
      );
    };
    return [
      { key: "name", title: "Group", kind: "text", value: nameOf, render },
      ...knownColumns(GROUPS, groups),
    ];
  }, [groups, workers]);
  if (groups.length < 2) return null;
  return (
    <Section
      title="Process groups"
      hint={`Means for a member${job.step_count ? " and a step" : ""}. Click a group to see its ranks together in Trace.`}
    >
      <Table id="groups" label="Groups" rows={groups} columns={columns} sort="-wait_us" maxHeight="320px" />
    </Section>
  );
}
