import type { Format } from "../../lib/format";
import { useHint } from "../Hint";
import { TraceLink, type TracePlace } from "../links";
import { Name } from "../Name";
import { type ResolvedColumn, textOf } from "./columns";
import type { TableState } from "./state";

export function HeaderCell<Row>({ column, state }: { column: ResolvedColumn<Row>; state: TableState }) {
  const { trigger, bubble } = useHint(column.hint);
  const sorted = state.sort === column.key;
  const sort = () => {
    const descending = sorted ? !state.descending : column.numeric;
    state.update({ sort: (descending ? "-" : "") + column.key, offset: null });
  };
  return (
    <th
      scope="col"
      class={column.numeric ? "figure" : undefined}
      aria-sort={sorted ? (state.descending ? "descending" : "ascending") : undefined}
    >
      <button type="button" {...trigger} onClick={column.sortable === false ? undefined : sort}>
        <span class={column.hint ? "defined" : undefined}>{column.title}</span>
      </button>
      {bubble}
    </th>
  );
}

interface CellProps<Row> {
  column: ResolvedColumn<Row>;
  row: Row;
  format: Format;
  /** The value that fills the cell's bar. */
  largest?: number;
  trace?: TracePlace | null;
}

export function Cell<Row>({ column, row, format, largest, trace }: CellProps<Row>) {
  const value = column.value(row);
  const text = textOf(value, column.kind, format);
  const plain = !column.render;
  const content = column.render?.(row) ?? (column.kind === "name" ? <Name name={text} /> : text);
  const classes = [column.numeric && "figure", plain && value == null && "muted", largest && "with-bar"];
  return (
    <td
      class={classes.filter(Boolean).join(" ")}
      title={plain && value == null ? "Unknown" : plain && column.kind === "text" ? text : undefined}
      style={largest ? { "--bar": Math.abs(Number(value)) / largest } : undefined}
    >
      {trace ? <TraceLink {...trace}>{content}</TraceLink> : content}
    </td>
  );
}
