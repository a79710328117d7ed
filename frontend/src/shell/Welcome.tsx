import { Answer, Section } from "../components/layout";
import type { Runs } from "../state/selection";
import { SkippedTable } from "./Skipped";

const RECIPE = `from torch.profiler import profile, schedule, tensorboard_trace_handler

with profile(
    schedule=schedule(wait=1, warmup=2, active=3, repeat=1),
    on_trace_ready=tensorboard_trace_handler("LOGDIR/my_run", use_gzip=True),
    record_shapes=True,
    profile_memory=True,
    with_stack=True,
) as profiler:
    for batch in loader:
        train_step(batch)
        profiler.step()`;

/** The page of a logdir without profiles. */
export function Welcome({ skipped }: { skipped: Runs["skipped"] }) {
  return (
    <div class="welcome stack">
      <Answer>There are no profiles in this logdir yet.</Answer>
      <Section title="Record one with PyTorch">
        <pre>{RECIPE}</pre>
        <p class="muted">
          <code>LOGDIR</code> is the folder given to <code>tensorboard --logdir</code>. Each folder in it is a
          run, and new files appear here by themselves. Paddle's and Lightning's profiles open too.
        </p>
      </Section>
      {skipped.length > 0 && (
        <Section title="Skipped files">
          <SkippedTable skipped={skipped} />
        </Section>
      )}
    </div>
  );
}
