import { useMemo } from "preact/hooks";
import type { Activations, Kept } from "../../generated/memory";
import {
  type Column,
  Empty,
  FrameLink,
  Loaded,
  Name,
  Section,
  Segmented,
  Table,
  useApi,
  useFormat,
  useUrlState,
} from "../../ui";
import type { Scope } from "./scope";

const LISTS = { classes: "Class", modules: "Module", functions: "Function", operators: "Operator" };
type List = keyof typeof LISTS;

function columnsFor(list: List): Column<Kept>[] {
  const nests = list === "classes" || list === "modules";
  return [
    {
      key: "name",
      title: LISTS[list],
      render: ({ name }) => (list === "functions" ? <FrameLink name={name} /> : <Name name={name} />),
    },
    { key: "held_bytes", title: "Held", bar: true, width: 140, hint: "With the modules inside it." },
    { key: "held_share", title: "Share", hint: "Of all activations." },
    { key: "self_bytes", title: "Self", width: 90, hidden: !nests, hint: "Without the modules inside it." },
    { key: "allocations", title: "Allocations" },
  ];
}

export function ActivationsTab({ scope, at }: { scope: Scope; at: number | null }) {
  const query = useApi<Activations>("memory/activations", {
    ...scope,
    at_ns: at,
    paged: Object.keys(LISTS).join(),
  });
  const { bytes, timeNs } = useFormat();
  const [wanted, setList] = useUrlState("kept_by");
  const filled = (Object.keys(LISTS) as List[]).filter((name) => query.data?.[name].length);
  const list = filled.find((name) => name === wanted) ?? filled[0] ?? "classes";
  const columns = useMemo(() => columnsFor(list), [list]);
  const options = filled.map((value) => ({ value, label: LISTS[value] }));
  return (
    <Section
      title={at === null ? "Activations, when most are kept" : "Activations at the chosen moment"}
      hint="Each counts for the code that made it, which need not be the code that saves it. Modules need with_stack=True."
      actions={
        options.length > 1 && <Segmented label="Group by" value={list} options={options} onChange={setList} />
      }
    >
      <Loaded query={query}>
        {(data) =>
          data.held_bytes ? (
            <Table
              id="activations"
              label="Activations"
              rows={data[list]}
              columns={columns}
              sort="-held_bytes"
              maxHeight="360px"
              empty="They are older than the recording, or have no stack."
              controls={
                <span>
                  <b>{bytes(data.held_bytes)}</b> at {timeNs(data.at_ns)}
                </span>
              }
            />
          ) : (
            <Empty title="No activations">Nothing is kept for a recorded backward pass at this time.</Empty>
          )
        }
      </Loaded>
    </Section>
  );
}
