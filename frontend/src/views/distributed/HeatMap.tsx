import { useMemo } from "preact/hooks";
import type { Distributed, Heat } from "../../generated/distributed";
import {
  Chart,
  type ChartOption,
  Loaded,
  label,
  openTrace,
  Section,
  Select,
  setUrl,
  tooltip,
  useApi,
  useColors,
  useFormat,
  useUrlChoice,
  useUrlValue,
} from "../../ui";
import { heatScale } from "./heatScale";
import { together, workerLabel } from "./names";

const FIGURES = [
  "step",
  "lag",
  "wait",
  "transfer",
  "communication",
  "exposed_communication",
  "computation",
  "overlap",
  "other",
  "dataloader",
  "bubble",
] as const satisfies Heat["figure"][];
const OPTIONS = FIGURES.map((value) => ({ value, label: label(value) }));
const BANDS = 64;
const BORDERS_UP_TO_BANDS = 32;

function wholeNumber(text: string | undefined): number | null {
  return text && /^[1-9]\d{0,8}$/.test(text) ? Number(text) : null;
}

function Cells({ heat, job }: { heat: Heat; job: Distributed }) {
  const { time } = useFormat();
  const colors = useColors();
  const { cells, worker_bands, step_bands, figure } = heat;
  const option = useMemo((): ChartOption => {
    const max = Math.max(0, ...cells.map((cell) => cell.value_us));
    const describe = (at: number) => {
      const cell = cells[at];
      if (!cell) return "";
      const title = `${workerLabel(cell.worker, cell.rank)}, step ${cell.step}`;
      return tooltip(title, [[label(figure), time(cell.value_us)]]);
    };
    const few = Math.max(worker_bands.length, step_bands.length) <= BORDERS_UP_TO_BANDS;
    return {
      tooltip: { formatter: (point) => describe([point].flat()[0]?.dataIndex ?? 0) },
      grid: { top: 52 },
      visualMap: heatScale(max, time, colors),
      xAxis: {
        type: "category",
        name: "Rank",
        nameLocation: "middle",
        nameGap: 26,
        data: worker_bands.map((band) => band.label),
      },
      yAxis: {
        type: "category",
        name: "Step",
        nameLocation: "start",
        inverse: true,
        data: step_bands.map((band) => band.label),
      },
      series: {
        type: "heatmap",
        progressive: 0,
        data: cells.map((cell) => [cell.worker_band, cell.step_band, cell.value_us]),
        itemStyle: { borderColor: colors.ui.surface, borderWidth: few ? 2 : 0 },
      },
    };
  }, [heat, time, colors]);

  const open = (at: number) => {
    const cell = cells[at];
    const band = cell && worker_bands[cell.worker_band];
    if (!cell || !band) return;
    if (band.count > 1) return setUrl({ first: band.first, count: band.count });
    const late = job.straggler?.worker;
    const peer =
      late && late !== cell.worker ? late : job.workers.find(({ name }) => name !== cell.worker)?.name;
    openTrace(together(cell, peer ? [peer] : []));
  };
  if (!cells.length) return <p class="muted">This figure is unknown for these workers.</p>;
  return (
    <Chart
      label={`${label(figure)} by rank and step`}
      option={option}
      height={280}
      onClick={(cell) => open(cell.dataIndex)}
    />
  );
}

export function HeatMap({ job }: { job: Distributed }) {
  const [figure, setFigure] = useUrlChoice("figure", [job.wait_us === null ? "step" : "lag", ...FIGURES]);
  const first = wholeNumber(useUrlValue("first"));
  const count = wholeNumber(useUrlValue("count"));
  const query = useApi<Heat>("distributed/heat", { figure, first, count, bands: BANDS, step: null });
  return (
    <Section
      title="Ranks by step"
      hint="Where ranks or steps share a cell, it shows the value furthest from the median. Click a shared cell to see its ranks, and any other to open it in Trace."
      actions={
        <>
          {(first ?? count) !== null && (
            <button type="button" class="button" onClick={() => setUrl({ first: null, count: null })}>
              All ranks
            </button>
          )}
          <Select
            label="Figure"
            value={figure}
            options={OPTIONS.filter(({ value }) => value !== "bubble" || job.bubble_share !== null)}
            onChange={setFigure}
          />
        </>
      }
    >
      <Loaded query={query}>{(heat) => <Cells heat={heat} job={job} />}</Loaded>
    </Section>
  );
}
