import { useMemo } from "preact/hooks";
import type { Distributed, WorkerRow } from "../../generated/distributed";
import {
  Badge,
  type Column,
  plural,
  Section,
  Segmented,
  Table,
  useUrlChoice,
  useUrlState,
  ViewLink,
} from "../../ui";
import { HINTS } from "./hints";
import "./distributed.css";

const COLUMNS: Record<"times" | "machines", Column<WorkerRow>[]> = {
  times: [
    { key: "steps", title: "Steps", hidden: true },
    { key: "step_us", title: "All steps", hint: `The sum of the step times. ${HINTS.step}`, width: 76 },
    { key: "computation_us", title: "Compute", hint: HINTS.computation, width: 84 },
    { key: "communication_us", title: "Comm.", hint: HINTS.communication, width: 76 },
    { key: "overlap_us", title: "Overlap", hint: HINTS.overlap, width: 76 },
    { key: "other_us", title: "Other", hint: HINTS.other, width: 76 },
    { key: "exposed_communication_us", title: "Exposed comm.", hint: HINTS.exposed, width: 80 },
    { key: "wait_us", title: "Waiting", hint: HINTS.wait, bar: true, width: 76 },
    { key: "transfer_us", title: "Transfer", hint: HINTS.transfer, width: 80 },
    { key: "lag_us", title: "Lag", hint: HINTS.lag, bar: true, width: 76 },
    { key: "last_calls", title: "Arrived last", hint: HINTS.last, width: 76 },
  ],
  machines: [
    { key: "host", title: "Host", kind: "text" },
    { key: "process", title: "Process", kind: "text", width: 84 },
    { key: "device", title: "Device", width: 68 },
    { key: "device_name", title: "Model", kind: "text" },
    { key: "memory_bytes", title: "Memory" },
    { key: "compute_capability", title: "Compute capability", kind: "text", width: 92 },
    {
      key: "utilisation_share",
      title: "Utilisation",
      hint: "The share of the steps in which the device has any work, waiting in a collective included.",
      width: 92,
    },
    {
      key: "clock_correction_ns",
      title: "Clock offset",
      hint: "Added to this worker's clock so that its collectives end with those of the selected worker.",
    },
  ],
};
const TABS = [
  { value: "times", label: "Times" },
  { value: "machines", label: "Machines and clocks" },
] as const;
const FIRST_CHOICE = 4;
const ROWS_IN_VIEW = 10;

/** The workers ticked for Trace: by default the late one and the first few. */
function useChosen({ workers, straggler }: Distributed): [string[], (names: string[]) => void] {
  const [text, setText] = useUrlState("chosen");
  const chosen = useMemo(() => {
    const names = workers.map(({ name }) => name);
    if (text) return names.filter((name) => text.split("/").includes(name));
    return [...new Set([...(straggler ? [straggler.worker] : []), ...names])].slice(0, FIRST_CHOICE);
  }, [text, workers, straggler]);
  // A worker is named after its file, so no name holds a slash.
  return [chosen, (names) => setText(names.join("/") || "/", { replace: true })];
}

export function Workers({ job }: { job: Distributed }) {
  const [tab, setTab] = useUrlChoice("columns", ["times", "machines"]);
  const [chosen, setChosen] = useChosen(job);
  const { workers, straggler } = job;
  const columns = useMemo((): Column<WorkerRow>[] => {
    const late = straggler ? [straggler.worker, ...straggler.also_late] : [];
    const toggle = (name: string) =>
      setChosen(chosen.includes(name) ? chosen.filter((each) => each !== name) : [...chosen, name]);
    const render = ({ name, span }: WorkerRow) => (
      <span class="distributed-worker">
        <input
          type="checkbox"
          aria-label={`Show ${name} in Trace`}
          checked={chosen.includes(name)}
          onChange={() => toggle(name)}
        />
        <ViewLink view="overview" params={{ worker: name, span }} title={name}>
          {name}
        </ViewLink>
        {late.includes(name) && <Badge tone="danger">late</Badge>}
      </span>
    );
    return [
      { key: "name", title: "Worker", render },
      { key: "rank", title: "Rank", width: 56 },
      ...COLUMNS[tab],
    ];
  }, [tab, chosen, straggler]);
  const steps = job.steps.length;
  const axis = workers.find(({ name }) => name === chosen[0]);
  return (
    <Section
      title="Workers"
      actions={
        <>
          {tab === "times" && steps > 1 && <span class="muted">Sums over {plural(steps, "step")}</span>}
          {axis && (
            <ViewLink
              view="trace"
              class="button"
              params={{ worker: axis.name, span: axis.span, workers: JSON.stringify(chosen) }}
            >
              Show {chosen.length} in Trace
            </ViewLink>
          )}
          <Segmented label="Columns" value={tab} options={TABS} onChange={setTab} />
        </>
      }
    >
      <Table
        id="ranks"
        label="Workers"
        rows={workers}
        columns={columns}
        sort={straggler && workers.length > ROWS_IN_VIEW ? "-lag_us" : undefined}
        maxHeight="360px"
      />
    </Section>
  );
}
