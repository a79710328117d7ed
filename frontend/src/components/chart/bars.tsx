/** Bars made of HTML, whose labels are real links and whose text can be selected. */
import type { ComponentChildren } from "preact";
import { useFormat } from "../../state/unit";
import { Hint } from "../Hint";
import { Swatch } from "../layout";
import { TraceLink, type TracePlace } from "../links";
import { Name } from "../Name";
import "./chart.css";

export interface Part {
  name: string;
  value: number;
  color: string;
  hint?: string;
}

export interface Bar {
  name: string;
  /** One part makes a plain bar, and several a stacked one. */
  parts: Part[];
  /** Shown after the value, such as a share. */
  note?: string;
  trace?: TracePlace;
}

type Formatter = (value: number) => string;

const sum = (parts: Part[]) => parts.reduce((total, part) => total + part.value, 0);

function Segments({ parts, scale, format }: { parts: Part[]; scale: number; format: Formatter }) {
  return (
    <span class="segments">
      {parts
        .filter((part) => part.value > 0)
        .map((part, index) => (
          <span
            key={index}
            title={`${part.name}: ${format(part.value)}`}
            style={{ width: `${(100 * part.value) / scale}%`, background: part.color }}
          />
        ))}
    </span>
  );
}

/** A ranking: one labelled horizontal bar for each item. */
export function BarList({ label, bars, format }: { label: string; bars: Bar[]; format: Formatter }) {
  const longest = Math.max(...bars.map((bar) => sum(bar.parts)));
  return (
    <ol class="bar-list" aria-label={label}>
      {bars.map(({ name, parts, note, trace }, index) => (
        <li key={index}>
          <TraceLink {...trace} class="bar-row">
            <Name name={name} />
            <Segments parts={parts} scale={longest} format={format} />
            <span class="figure">{format(sum(parts))}</span>
            <span class="figure muted">{note}</span>
          </TraceLink>
        </li>
      ))}
    </ol>
  );
}

export function Legend({
  items,
}: {
  items: { name: string; color: string; hint?: string; note?: ComponentChildren }[];
}) {
  return (
    <ul class="legend">
      {items.map(({ name, color, hint, note }, index) => (
        <li key={index}>
          <Swatch color={color} />
          <Hint text={hint}>{name}</Hint> {note}
        </li>
      ))}
    </ul>
  );
}

/** A whole split into its parts: one bar, and a legend with each part's value and share. */
export function SplitBar({ title, parts, format }: { title?: string; parts: Part[]; format: Formatter }) {
  const { share } = useFormat();
  const total = sum(parts);
  const note = (value: number) => (
    <>
      <b>{format(value)}</b> <span class="muted">{share(total ? value / total : null)}</span>
    </>
  );
  return (
    <div class="split-bar">
      {title && <h3 class="muted">{title}</h3>}
      <Segments parts={parts} scale={total} format={format} />
      <Legend items={parts.map((part) => ({ ...part, note: note(part.value) }))} />
    </div>
  );
}
