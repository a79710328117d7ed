import { useEffect, useMemo } from "preact/hooks";
import type { Source } from "../../generated/source";
import {
  Answer,
  Checkbox,
  Empty,
  getUrl,
  Loaded,
  label,
  MeanNote,
  panel,
  plural,
  rowCount,
  SearchBox,
  Section,
  Segmented,
  sameFunction,
  setUrl,
  useApi,
  useClient,
  useUrlChoice,
  useUrlState,
  type View,
  Warnings,
} from "../../ui";
import { OpenAsQuery } from "../query/OpenAsQuery";
import { MODULES_SQL } from "../query/statements";
import { FIRST_PATHS, linked, MOST_PATHS, WEIGHTS } from "./calls";
import { Flames } from "./Flames";
import { BottomUp, TopDown } from "./Functions";
import { Modules, Nodes } from "./Modules";
import { KernelStacks, OperatorStacks } from "./Stacks";
import "./source.css";

const TABLES = [
  { value: "bottom_up", label: "Bottom-up" },
  { value: "top_down", label: "Top-down" },
  { value: "modules", label: "Modules" },
] as const;

/** A link's `frame` becomes a search for its function, which may be among the folded library frames. */
function useLinkedFrame({ functions }: Source) {
  const [frame] = useUrlState("frame");
  useEffect(() => {
    if (!frame) return;
    const found = sameFunction(
      frame,
      functions.map(({ name }) => name),
    );
    const search = found ?? frame;
    const shown = { frame: null, search, functions_search: search };
    setUrl(found || getUrl().libraries || rowCount(functions) > functions.length ? shown : { libraries: 1 }, {
      replace: true,
    });
  }, [frame, functions]);
}

const useWeight = ({ device_us }: Source) =>
  useUrlChoice("weight", device_us === null ? ["host"] : ["device", "host", "idle"]);

function WeightAnswer({ source }: { source: Source }) {
  const [weight] = useWeight(source);
  return <Answer>{source.answers[weight] ?? source.answer}</Answer>;
}

function Calls({ source }: { source: Source }) {
  useLinkedFrame(source);
  const hasDevice = source.device_us !== null;
  const [weight, setWeight] = useWeight(source);
  const [libraries, setLibraries] = useUrlState("libraries");
  const [small, setSmall] = useUrlState("small_paths");
  const [search, setSearch] = useUrlState("search");
  const [table, setTable] = useUrlChoice("table", ["bottom_up", "top_down", "modules"]);
  const tree = useMemo(() => linked(source.tree), [source]);
  const folded = useClient().url("source/folded", { weight, libraries: libraries === "1" });
  const weights = WEIGHTS.map((value) => ({ value, label: `${label(value)} time` }));
  return (
    <>
      <div class="controls">
        {hasDevice && <Segmented label="Weight" value={weight} options={weights} onChange={setWeight} />}
        <Checkbox
          label="Library frames"
          checked={libraries === "1"}
          onChange={(on) => setLibraries(on ? "1" : null)}
        />
        {(source.omitted_paths > 0 || small) && (
          <Checkbox
            label="Small call paths"
            checked={small === "1"}
            onChange={(on) => setSmall(on ? "1" : null)}
          />
        )}
        {source.omitted_paths > 0 && (
          <span class="muted">
            {plural(source.omitted_paths, "small call path")} left out of the graph and Top-down
          </span>
        )}
      </div>
      <Section
        title="Flame graph"
        hint="Each bar is a function under its caller, as wide as its total time. Click one to zoom in."
        actions={
          <>
            <MeanNote />
            <SearchBox label="Highlight frames" value={search} onChange={(text) => setSearch(text)} />
            <a class="button" href={folded} download>
              Export folded stacks
            </a>
          </>
        }
      >
        <Flames tree={tree} weight={weight} search={search} />
      </Section>
      <Section
        title={table === "modules" ? "Modules" : "Functions"}
        actions={
          <>
            {table === "modules" && <OpenAsQuery sql={MODULES_SQL} params={{ detailed: 1 }} />}
            <Segmented label="Table" value={table} options={TABLES} onChange={setTable} />
          </>
        }
      >
        {table === "bottom_up" && <BottomUp {...{ source, tree, weight }} />}
        {table === "top_down" && <TopDown {...{ source, tree, weight }} />}
        {table === "modules" && <Modules source={source} weight={weight} />}
      </Section>
    </>
  );
}

function SourcePage() {
  const [libraries] = useUrlState("libraries");
  const limit = useUrlState("small_paths")[0] ? MOST_PATHS : FIRST_PATHS;
  const query = useApi<Source>("source", {
    libraries: libraries === "1",
    limit,
    paged: "functions,modules,classes,nodes",
  });
  return (
    <Loaded query={query}>
      {(source) => (
        <>
          {(source.has_stacks || source.nodes.length > 0) && <WeightAnswer source={source} />}
          <Warnings warnings={source.warnings} />
          {source.has_stacks ? (
            <Calls source={source} />
          ) : (
            !source.nodes.length && <Empty title="No Python stacks">{source.answer}</Empty>
          )}
          <Nodes nodes={source.nodes} />
        </>
      )}
    </Loaded>
  );
}

export default {
  page: { name: "source", detailed: true, component: SourcePage, profileKeys: ["zoom"] },
  panels: [panel("operators.row", OperatorStacks), panel("kernels.row", KernelStacks)],
} satisfies View;
