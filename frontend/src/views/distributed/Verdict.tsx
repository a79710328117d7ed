import type { DifferenceRow, Distributed, Straggler } from "../../generated/distributed";
import {
  Category,
  type Column,
  label,
  Name,
  Section,
  Table,
  Tile,
  Tiles,
  useFormat,
  ViewLink,
} from "../../ui";
import { meanwhile } from "./Collectives";
import { HINTS } from "./hints";
import { workerLabel } from "./names";

const DIFFERENCES: Column<DifferenceRow>[] = [
  {
    key: "name",
    title: "Name",
    render: ({ kind, name }) => (kind === "phase" ? <Category name={name} /> : <Name name={name} />),
  },
  { key: "kind", title: "Kind", width: 110, render: ({ kind }) => label(kind) },
  { key: "own_us", title: "Late rank" },
  { key: "peers_us", title: "Peers", hint: "The median of up to seven ranks that are not late." },
  { key: "excess_us", title: "Excess", bar: true, width: 140 },
];
const IN_TRACE = ["operator", "kernel", "function"];

function Differences({ job, straggler }: { job: Distributed; straggler: Straggler }) {
  const { worker, span, rank, differences } = straggler;
  const worst = job.slowest.find((call) => call.last_worker === worker);
  return (
    <Section
      title={`Where ${rank === null ? worker : `rank ${rank}`} differs from its peers`}
      hint="Time per step. Phases and functions leave out waiting; operators count their own time. Rows of different kinds overlap."
      actions={
        worst && (
          <ViewLink view="trace" params={meanwhile(worst)} class="button">
            Show what it was doing
          </ViewLink>
        )
      }
    >
      <Table
        bare
        label="Differences"
        rows={differences}
        columns={DIFFERENCES}
        trace={({ kind, name }) => (IN_TRACE.includes(kind) ? { name, params: { worker, span } } : null)}
        empty="It takes no longer than its peers in anything that was recorded."
      />
    </Section>
  );
}

export function Verdict({ job }: { job: Distributed }) {
  const { time, share, count } = useFormat();
  const { straggler, step_us, world_size, workers } = job;
  const ofStep = (us: number | null) =>
    us !== null && step_us ? `${share(us / step_us)} of the mean step` : null;
  const of = world_size && world_size > workers.length ? ` of ${count(world_size)}` : "";
  return (
    <>
      <Tiles>
        <Tile label="Workers" value={count(workers.length) + of} note={job.backend} />
        <Tile label="Step time" value={time(step_us)} hint={HINTS.step} note="mean of all workers" />
        <Tile
          label="Exposed communication"
          value={time(job.exposed_communication_us)}
          hint={HINTS.exposed}
          note={ofStep(job.exposed_communication_us)}
        />
        <Tile label="Waiting" value={time(job.wait_us)} hint={HINTS.wait} note={ofStep(job.wait_us)} />
        {straggler && (
          <>
            <Tile
              label="Late"
              value={workerLabel(straggler.worker, straggler.rank)}
              hint={HINTS.lag}
              note={`by ${time(straggler.lag_us)}`}
            />
            <Tile
              label="At stake"
              value={time(straggler.at_stake_us)}
              hint={HINTS.atStake}
              note={ofStep(straggler.at_stake_us)}
            />
          </>
        )}
      </Tiles>
      {straggler && <Differences job={job} straggler={straggler} />}
    </>
  );
}
