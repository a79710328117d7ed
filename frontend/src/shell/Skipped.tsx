import { useRef, useState } from "preact/hooks";
import type { Column } from "../components/table/columns";
import { Table } from "../components/table/Table";
import { plural } from "../lib/format";
import type { Runs } from "../state/selection";

type Props = { skipped: Runs["skipped"] };

const COLUMNS: Column<Runs["skipped"][number]>[] = [
  { key: "path", title: "File" },
  { key: "reason", title: "Why it was skipped" },
];

export function SkippedTable({ skipped }: Props) {
  return <Table label="Skipped files" rows={skipped} columns={COLUMNS} maxHeight="50vh" />;
}

export function SkippedButton({ skipped }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [open, setOpen] = useState(false);
  if (!skipped.length) return null;
  const show = () => {
    dialog.current?.showModal();
    setOpen(true);
  };
  return (
    <>
      <button type="button" class="button" onClick={show}>
        {plural(skipped.length, "skipped file")}
      </button>
      <dialog ref={dialog} class="dialog" aria-label="Skipped files" onClose={() => setOpen(false)}>
        <form method="dialog">
          <h2>Skipped files</h2>
          <button type="submit" class="button">
            Close
          </button>
        </form>
        {open && <SkippedTable skipped={skipped} />}
      </dialog>
    </>
  );
}
