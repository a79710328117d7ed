import type { Report } from "../../generated/actions";
import { type Bar, BarList, Section, TopPicker, useColors, useFormat, useTop } from "../../ui";

const OWN_SHARE = 0.99;

/** Innermost actions, and what is left of those around them, so that no time shows twice. */
export function OwnTimes({ report: { rows } }: { report: Report }) {
  const { time, share } = useFormat();
  const { hue } = useColors();
  const top = useTop();
  const whole = rows.find((row) => row.kind === "total")?.total_us;
  const parents = new Set(rows.map((row) => row.parent));
  const bars: Bar[] = rows
    .map((row) => {
      const isOuter = row.kind === "total" || parents.has(row.name);
      const value = (isOuter ? row.unaccounted_us : row.total_us) ?? 0;
      // An action that holds only a few empty hooks is shown as itself.
      return { row, value, isOuter: row.kind === "total" || value < OWN_SHARE * row.total_us };
    })
    .filter(({ value }) => value > 0)
    .sort((a, b) => b.value - a.value)
    .slice(0, top)
    .map(({ row, isOuter, value }) => {
      const name = row.kind === "total" ? "Outside all actions" : isOuter ? `Rest of ${row.name}` : row.name;
      const parts = [{ name, value, color: hue(isOuter ? "grey" : "blue") }];
      return { name, parts, note: whole ? share(value / whole) : undefined };
    });
  if (!bars.length) return null;
  return (
    <Section
      title="Where the time goes"
      hint="The innermost actions, and in grey the unaccounted time of those that hold others."
      actions={<TopPicker />}
    >
      <BarList label="Longest actions" bars={bars} format={time} />
    </Section>
  );
}
