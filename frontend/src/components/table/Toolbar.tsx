import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { toCsv } from "../../lib/csv";
import { download } from "../../lib/download";
import { plural } from "../../lib/format";
import { useSelection } from "../../state/selection";
import { useFormat } from "../../state/unit";
import { SearchBox } from "../controls";
import type { ResolvedColumn } from "./columns";
import type { TableState } from "./state";

export interface ServerPaging<Row> {
  /** How many rows match the search, on all pages. */
  total: number;
  pageSize: number;
  /** Fetches every matching row for the CSV file. */
  allRows: () => Promise<Row[]>;
}

interface ToolbarProps<Row> {
  label: string;
  columns: ResolvedColumn<Row>[];
  rows: readonly Row[];
  /** The number of rows before the search. */
  total: number;
  state: TableState;
  searchable: boolean;
  server?: ServerPaging<Row>;
  children: ComponentChildren;
}

function Pager({ total, pageSize, state }: { total: number; pageSize: number; state: TableState }) {
  const { count } = useFormat();
  const { offset, update } = state;
  const end = Math.min(total, offset + pageSize);
  const previous = Math.max(0, Math.min(offset, total) - pageSize);
  return (
    <>
      <span class="muted">
        {offset < total ? `${count(offset + 1)}–${count(end)}` : 0} of {plural(total, "row")}
      </span>
      <button
        type="button"
        class="button"
        disabled={!offset}
        onClick={() => update({ offset: previous || null })}
      >
        Previous
      </button>
      <button type="button" class="button" disabled={end >= total} onClick={() => update({ offset: end })}>
        Next
      </button>
    </>
  );
}

export function Toolbar<Row>(props: ToolbarProps<Row>) {
  const { label, columns, rows, total, state, server } = props;
  const { count } = useFormat();
  const { run, worker } = useSelection();
  const [failure, setFailure] = useState("");
  const exportCsv = async () => {
    setFailure("");
    const all = server ? await server.allRows() : rows;
    const lines = all.map((row) => columns.map(({ value }) => value(row)));
    const filename = [run, worker, label.toLowerCase()].filter(Boolean).join("-");
    download(`${filename}.csv`, toCsv([columns.map(({ key }) => key), ...lines]));
  };
  return (
    <div class={`controls table-toolbar ${props.searchable || props.children ? "" : "footer"}`}>
      {props.searchable && (
        <SearchBox
          label={`Search ${label.toLowerCase()}`}
          value={state.search}
          onChange={(search) => state.update({ search, offset: null })}
        />
      )}
      {props.children}
      <span class="table-failure" role="status">
        {failure}
      </span>
      {server && (server.total > server.pageSize || state.offset) ? (
        <Pager {...server} state={state} />
      ) : (
        <span class="muted">
          {rows.length < total && `${count(rows.length)} of `}
          {plural(total, "row")}
        </span>
      )}
      <button
        type="button"
        class="button"
        aria-label={`Export CSV of ${label.toLowerCase()}`}
        onClick={() => exportCsv().catch((error) => setFailure(error.message))}
      >
        Export CSV
      </button>
    </div>
  );
}
