import type { FindingChange } from "../../generated/compare";
import { Badge, label, Section, useFormat, ViewLink } from "../../ui";
import type { Base } from "./base";

const TONES = { gone: "good", new: "danger", remains: undefined } as const;

export function FindingChanges({ findings, base }: { findings: FindingChange[]; base: Base }) {
  const { time } = useFormat();
  const onBase = { run: base.run, worker: base.worker, span: base.span, step: base.step ?? null };
  const stake = (severity: string | null, us: number | null) =>
    severity ? (us ? time(us) : severity) : "none";
  return (
    <Section
      title="Findings"
      hint="Those that came, went and remain, with the time at stake in the base and now."
    >
      <ul class="compare-findings">
        {findings.map((row) => (
          <li key={row.kind}>
            <Badge tone={TONES[row.status]}>{label(row.status)}</Badge>
            <ViewLink view="findings" params={row.status === "gone" ? onBase : undefined}>
              {row.title}
            </ViewLink>
            <span class="figure muted">
              {stake(row.base_severity, row.base_at_stake_us)} →{" "}
              {stake(row.new_severity, row.new_at_stake_us)}
            </span>
          </li>
        ))}
      </ul>
    </Section>
  );
}
