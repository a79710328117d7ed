import { useMemo, useState } from "preact/hooks";
import type { RunFigures } from "../../generated/runs";
import {
  Answer,
  type Column,
  matcher,
  openView,
  plural,
  runLabel,
  Section,
  setUrl,
  Table,
  useFormat,
  useRuns,
  useTableState,
  useUrlValue,
  type View,
  ViewLink,
} from "../../ui";
import { useFigures } from "./useFigures";
import "./runs.css";

interface Row extends Partial<RunFigures> {
  run: string;
  workers: number;
  state: "loaded" | "loading" | "unasked" | "failed";
  error?: string;
}

/** Reading a run can take long, so only so many are read unasked. */
const LOADED_AT_FIRST = 20;

function TopFinding({ row, onLoad }: { row: Row; onLoad: () => void }) {
  const { run, state, error, top_finding, is_judged } = row;
  if (state === "loading") return <span class="muted">Loading…</span>;
  if (state === "unasked") {
    return (
      <button type="button" class="runs-load" aria-label={`Load ${run}`} onClick={onLoad}>
        Load
      </button>
    );
  }
  return (
    <ViewLink view="findings" params={{ run }} class="name" title={error ?? top_finding ?? undefined}>
      {error
        ? `Could not be read: ${error}`
        : (top_finding ?? <span class="muted">{is_judged ? "No major finding" : "Cannot be judged"}</span>)}
    </ViewLink>
  );
}

function RunsPage() {
  const runs = useRuns();
  const { count, bytes } = useFormat();
  const { search } = useTableState("runs");
  const [base, changed] = [useUrlValue("base"), useUrlValue("new")];
  const [asked, setAsked] = useState<readonly string[]>([]);

  const matching = useMemo(() => {
    const matches = matcher(search);
    return runs.map(({ name }) => name).filter(matches);
  }, [runs, search]);
  const wanted = useMemo(
    () => [...new Set([...asked, ...matching.slice(0, LOADED_AT_FIRST)])],
    [asked, matching],
  );
  const outcomes = useFigures(wanted);
  const rows = useMemo(() => {
    const isWanted = new Set(wanted);
    return runs.map(({ name, workers }): Row => {
      const { figures, error } = outcomes.get(name) ?? {};
      const state = figures ? "loaded" : error ? "failed" : isWanted.has(name) ? "loading" : "unasked";
      return { ...figures, run: name, workers: workers.length, state, error };
    });
  }, [runs, wanted, outcomes]);

  const columns = useMemo((): Column<Row>[] => {
    // A third choice replaces the second, so that one base can be held against several runs.
    const toggle = (run: string) => {
      if (run === base) setUrl({ base: changed ?? null, new: null });
      else setUrl(base ? { new: run === changed ? null : run } : { base: run });
    };
    const choice = ({ run }: Row) => (
      <label class="field">
        <input
          type="checkbox"
          aria-label={`Compare ${run}`}
          checked={run === base || run === changed}
          onChange={() => toggle(run)}
        />
        {run === base ? "Base" : run === changed ? "New" : ""}
      </label>
    );
    return [
      {
        key: "run",
        title: "Run",
        kind: "text",
        render: ({ run }) => (
          <ViewLink view="overview" params={{ run }} class="name" title={run}>
            {runLabel(run)}
          </ViewLink>
        ),
      },
      { key: "workers", title: "Workers", kind: "count" },
      { key: "step_us", title: "Step time", hint: "The mean of the complete steps.", bar: true, width: 110 },
      {
        key: "utilisation_share",
        title: "Utilisation",
        hint: "The share of the step in which the busiest device works.",
        bar: true,
      },
      {
        key: "peak_bytes",
        title: "Peak memory",
        hint: "The most that was allocated on a device or, in a job without one, on the host.",
        bar: true,
        width: 130,
        render: ({ peak_bytes = null, peak_place }) =>
          bytes(peak_bytes) + (peak_place === "host" ? " (host)" : ""),
      },
      {
        key: "top_finding",
        title: "Top finding",
        kind: "text",
        render: (row) => <TopFinding row={row} onLoad={() => setAsked((before) => [row.run, ...before])} />,
      },
      {
        key: "compare",
        title: "Compare",
        kind: "flag",
        width: 90,
        sortable: false,
        value: ({ run }) => run === base || run === changed,
        render: choice,
      },
    ];
  }, [base, changed, bytes]);

  const having = (state: Row["state"]) => rows.filter((row) => row.state === state);
  const [loading, failed] = [having("loading").length, having("failed").length];
  const isMatching = new Set(matching);
  const unasked = having("unasked").filter(({ run }) => isMatching.has(run)).length;
  const loaded = having("loaded").length;
  return (
    <>
      <Answer>
        {loaded === rows.length
          ? `The logdir has ${plural(rows.length, "run")}.`
          : `${count(loaded)} of ${plural(rows.length, "run")} are loaded.`}
        {failed > 0 && ` ${count(failed)} could not be read.`}
        {rows.length > 1 && " Tick two runs to compare them."}
      </Answer>
      <Section title="All runs" hint="The figures are those of each run's first worker and span.">
        <Table
          id="runs"
          label="Runs"
          rows={rows}
          columns={columns}
          controls={
            <>
              <button
                type="button"
                class="button"
                disabled={!base || !changed}
                onClick={() =>
                  openView("compare", { base, run: changed, worker: null, span: null, step: null })
                }
              >
                Compare
              </button>
              {unasked > 0 && (
                <button type="button" class="button" onClick={() => setAsked([...asked, ...matching])}>
                  Load the other {count(unasked)}
                </button>
              )}
              {loading > 0 && asked.length > 0 && (
                <button type="button" class="button" onClick={() => setAsked([])}>
                  Stop loading
                </button>
              )}
            </>
          }
        />
      </Section>
    </>
  );
}

export default { page: { name: "runs", component: RunsPage, pickers: [] } } satisfies View;
