import { useEffect, useState } from "preact/hooks";
import type { Applied, Target } from "../../generated/whatif";
import { label, Picker, Section, useFormat } from "../../ui";

const FIRST_FACTOR = 0.5;
const HINT = "Each factor multiplies that time, and 0 removes it. Changes apply together, and to all ranks.";

const written = (changes: Pick<Applied, "target" | "factor">[]) =>
  changes.map(({ target, factor }) => (factor === null ? target : `${target}=${factor}`)).join(",");

function Slider({
  name,
  factor,
  onChange,
}: {
  name: string;
  factor: number;
  onChange(factor: number): void;
}) {
  // Dragging moves the label alone, so that one drag is one request and one entry of the history.
  const [shown, setShown] = useState(factor);
  useEffect(() => setShown(factor), [factor]);
  return (
    <>
      <input
        type="range"
        aria-label={`Time of ${name}`}
        min={0}
        max={Math.max(2, factor)}
        step={0.05}
        value={shown}
        onInput={(event) => setShown(event.currentTarget.valueAsNumber)}
        onChange={(event) => onChange(event.currentTarget.valueAsNumber)}
      />
      <span class="figure">{shown ? `${Math.round(100 * shown)}% of the time` : "removed"}</span>
    </>
  );
}

interface Props {
  targets: Target[];
  changes: Applied[];
  isSet: boolean;
  onChange(change: string): void;
}

export function Changes({ targets, changes, isSet, onChange }: Props) {
  const { time } = useFormat();
  const options = targets
    .filter(({ target }) => !changes.some((each) => each.target === target))
    .map(({ target, kind, name, per_step_us }) => ({
      value: target,
      label: per_step_us === null ? label(name) : `${label(kind)}: ${name} (${time(per_step_us)})`,
    }));
  const add = (target: string) =>
    onChange(written([...changes, { target, factor: target.startsWith("rank:") ? null : FIRST_FACTOR }]));
  const actions = (
    <>
      <Picker label="Add a change" value="Choose a target" options={options} onChange={add} />
      {isSet && (
        <button type="button" class="button" onClick={() => onChange("")}>
          Clear
        </button>
      )}
    </>
  );
  return (
    <Section title="Changes" hint={HINT} actions={actions}>
      {changes.length ? (
        <ul class="whatif-changes">
          {changes.map((change, at) => (
            <li key={change.target}>
              <span class="whatif-name" title={change.target}>
                {change.name}
              </span>
              {change.factor === null ? (
                <span class="whatif-plain muted">
                  {change.target.startsWith("rank:") ? "as fast as its peers" : "fixed"}
                </span>
              ) : (
                <Slider
                  name={change.name}
                  factor={change.factor}
                  onChange={(factor) => onChange(written(changes.with(at, { ...change, factor })))}
                />
              )}
              <button
                type="button"
                class="button"
                aria-label={`Remove ${change.name}`}
                onClick={() => onChange(written(changes.toSpliced(at, 1)))}
              >
                Remove
              </button>
            </li>
          ))}
        </ul>
      ) : (
        <p class="whatif-offer muted">Add a change to see what the step would take with it.</p>
      )}
    </Section>
  );
}
