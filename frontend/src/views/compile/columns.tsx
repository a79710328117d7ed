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
