import { type Column, FrameLink } from "../../ui";

export const atEvent = (row: { event_id: number }) => ({ event: row.event_id });

export function sourceColumn<Row extends { source: string | null }>(hint: string): Column<Row> {
  return {
    key: "source",
    title: "Source",
    kind: "text",
    hint,
    value: (row) => row.source,
    render: (row) => <FrameLink name={row.source} />,
  };
}

/** The columns for which some row has a value. */
export function known<Row>(columns: readonly Column<Row>[], rows: readonly Row[]): Column<Row>[] {
  const valueIn = (column: Column<Row>, row: Row) =>
    column.value ? column.value(row) : row[column.key as keyof Row];
  return rows.length
    ? columns.filter((column) => rows.some((row) => valueIn(column, row) != null))
    : [...columns];
}
