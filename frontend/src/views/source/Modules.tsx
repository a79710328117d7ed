import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import type { ClassRow, ModuleRow, NodeRow, Source } from "../../generated/source";
import {
  type Column,
  Empty,
  FrameLink,
  Loaded,
  label,
  plural,
  rowCount,
  Section,
  Segmented,
  Slot,
  Table,
  usePage,
  useUrlChoice,
  ViewLink,
} from "../../ui";
import { type Linked, linked, subtree, type Weight } from "./calls";
import { forDevice, IN_TRACE } from "./columns";
import { TreeTable } from "./TreeTable";

const GROUPS = [
  { value: "tree", label: "Tree" },
  { value: "module", label: "By module" },
  { value: "class", label: "By class" },
] as const;

/** So many keep a reply under 1 MB. */
const MOST_BRANCHES = 1200;

type Times = Omit<ClassRow, "modules">;

/** A tree is read by its totals, and a list by the self time of the chosen weight. */
function figures({ classes, device_us }: Source, weight: Weight | null): Column<Times>[] {
  const recomputes = classes.some((row) => row.host_recomputed_us);
  const self = (side: Weight): Column<Times> => ({
    key: `${side}_self_us` as const,
    title: `${label(side)} self`,
    perStep: `${side}_self_per_step_us`,
    meanHidden: side !== weight,
    hidden: side === "idle" && side !== weight,
    hint: "Without child modules, with backward work.",
    bar: side === weight,
  });
  const times = (["host", "device"] as const).flatMap((side): Column<Times>[] => [
    self(side),
    {
      key: `${side}_total_us` as const,
      title: `${label(side)} total`,
      perStep: `${side}_total_per_step_us`,
      meanHidden: weight !== null,
      hint: "With child modules and backward work.",
      bar: weight === null,
    },
    {
      key: `${side}_backward_us` as const,
      title: `${label(side)} backward`,
      sum: true,
      hint: "The part of the total that is backward work.",
    },
    {
      key: `${side}_recomputed_us` as const,
      title: `${label(side)} recomputed`,
      sum: true,
      hidden: !recomputes,
      hint: "The part of the backward time in which activation checkpointing runs forward work again.",
    },
  ]);
  return forDevice<Times>(
    [
      { key: "calls", title: "Calls", sum: true },
      { key: "operators", title: "Operators", hint: "Forward operator calls that the module makes itself." },
      ...times,
      self("idle"),
      IN_TRACE,
    ],
    device_us !== null,
  );
}

const OF_MODULE: Column<ModuleRow>[] = [
  { key: "name", title: "Module" },
  { key: "class_name", title: "Class", hidden: true },
];
const OF_CLASS: Column<ClassRow>[] = [
  { key: "name", title: "Class" },
  { key: "modules", title: "Modules" },
];

const NODES: Column<NodeRow>[] = [
  { key: "name", title: "Node" },
  { key: "source", title: "Source", kind: "text", render: ({ source }) => <FrameLink name={source} /> },
  { key: "calls", title: "Calls", sum: true },
  { key: "host_us", title: "Host", sum: true, bar: true },
  { key: "device_us", title: "Device", sum: true, bar: true },
];

const below = (module: Linked<ModuleRow>) => module.below;
const startsOpen = (_: unknown, depth: number) => depth < 1;

function Work({ name, device_total_us }: Times) {
  return (
    <>
      <div class="controls">
        <ViewLink view="operators" params={{ module: name }}>
          Its operators
        </ViewLink>
        {device_total_us !== null && (
          <ViewLink view="kernels" params={{ module: name }}>
            Its kernels
          </ViewLink>
        )}
      </div>
      <Slot name="source.row" props={{ kind: "module", name }} />
    </>
  );
}

interface TreeProps {
  modules: readonly ModuleRow[];
  columns: Column<Times>[];
  controls: ComponentChildren;
}

function Tree({ modules, ...table }: TreeProps) {
  const roots = useMemo(() => linked(modules).filter(({ above }) => !above), [modules]);
  return (
    <TreeTable id="modules" label="Modules" noun="Module" {...{ roots, below, startsOpen }} {...table} />
  );
}

/** A module's total is no smaller than its child's, and it comes first, so the largest make a tree. */
function LargestOfTree({ modules, weight, ...table }: TreeProps & { weight: Weight }) {
  const sort = weight === "device" ? "-device_total_us" : "-host_total_us";
  const query = usePage(modules, { sort, limit: MOST_BRANCHES });
  const largest = useMemo(
    () => (query.data ? subtree(query.data.rows, query.data.positions) : []),
    [query.data],
  );
  const omitted = rowCount(modules) - largest.length;
  return (
    <Loaded query={query}>
      {() => (
        <>
          <Tree modules={largest} {...table} />
          {omitted > 0 && (
            <p class="muted">The tree leaves out {plural(omitted, "small module")}. By module lists all.</p>
          )}
        </>
      )}
    </Loaded>
  );
}

export function Modules({ source, weight }: { source: Source; weight: Weight }) {
  const [group, setGroup] = useUrlChoice("modules_by", ["tree", "module", "class"]);
  const { modules } = source;
  if (!modules.length) {
    return (
      <Empty title="No modules">
        The stacks hold no nn.Module calls. PyTorch 1.11 and later record them with{" "}
        <code>with_stack=True</code>, for modules that run eagerly.
      </Empty>
    );
  }
  const columns = figures(source, group === "tree" ? null : weight);
  const controls = <Segmented label="Group" value={group} options={GROUPS} onChange={setGroup} />;
  if (group === "tree") {
    const tree = { modules, columns, controls };
    return rowCount(modules) > modules.length ? (
      <LargestOfTree {...tree} weight={weight} />
    ) : (
      <Tree {...tree} />
    );
  }
  const list = {
    id: "modules",
    sort: `-${weight}_self_us`,
    controls,
    expand: (row: Times) => <Work {...row} />,
  };
  return group === "class" ? (
    <Table
      {...list}
      label="Classes"
      rows={source.classes}
      columns={[...OF_CLASS, ...columns]}
      rowKey={({ name }) => name}
    />
  ) : (
    <Table {...list} label="Modules" rows={modules} columns={[...OF_MODULE, ...columns]} />
  );
}

export function Nodes({ nodes }: { nodes: NodeRow[] }) {
  if (!nodes.length) return null;
  return (
    <Section
      title="FX nodes"
      hint="The nodes of compiled graphs, with the line of the model that each came from."
    >
      <Table
        id="nodes"
        label="Nodes"
        rows={nodes}
        columns={forDevice(NODES, nodes[0]?.device_us !== null)}
        trace={({ event_id }) => ({ event: event_id })}
        expand={({ stack }) => (
          <ol class="source-stack">
            {stack.toReversed().map((name, at) => (
              <li key={at}>
                <FrameLink name={name} />
              </li>
            ))}
          </ol>
        )}
      />
    </Section>
  );
}
