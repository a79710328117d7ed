import type { Overview } from "../../generated/overview";
import { Section } from "../../ui";
import { OperatorTable } from "../operators/OperatorTable";

const SHARES = {
  host: "Its host total, of the steps' host time.",
  device: "Its device total, of the device time that the steps launched.",
};

export function Ranges({ overview }: { overview: Overview }) {
  return (
    <Section title="User ranges" hint="Ranges that the job's own code, or a library, has marked.">
      {overview.ranges.length ? (
        <OperatorTable
          id="ranges"
          label="User ranges"
          noun="Range"
          rows={overview.ranges}
          shareHints={SHARES}
          maxHeight="420px"
        />
      ) : (
        <p class="muted">
          None. Wrap code in <code>torch.profiler.record_function("name")</code> or{" "}
          <code>paddle.profiler.RecordEvent("name")</code> to see its time here.
        </p>
      )}
    </Section>
  );
}
