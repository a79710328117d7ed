import { type Column, TraceLink } from "../../ui";

export const IN_TRACE: Column<{ event_id: number | null }> = {
  key: "event_id",
  title: "Longest",
  hint: "The longest call, in Trace.",
  sortable: false,
  render: ({ event_id }) => event_id !== null && <TraceLink event={event_id}>Trace</TraceLink>,
};

/** Without device work, columns of unknown times say nothing. */
export function forDevice<Row>(columns: Column<Row>[], hasDevice: boolean): Column<Row>[] {
  return hasDevice ? columns : columns.filter(({ key }) => !/^(device|idle)_/.test(key));
}
