import type { Run, Selection } from "../state/selection";

export interface Resolved {
  run?: Run;
  worker?: Run["workers"][number];
  span?: string;
  /** What the URL names but the logdir does not have. */
  missing?: "run" | "worker" | "span";
}

/** Finds what the URL names; what it leaves out is the first of its kind. */
export function resolve(runs: Run[], wanted: Selection): Resolved {
  const run = runs.find(({ name }) => name === (wanted.run ?? name));
  if (!run) return { missing: "run" };
  const worker = run.workers.find(({ name }) => name === (wanted.worker ?? name));
  if (!worker) return { run, missing: "worker" };
  const span = worker.spans.find((name) => name === (wanted.span ?? name));
  return { run, worker, span, missing: span === undefined && wanted.span ? "span" : undefined };
}
