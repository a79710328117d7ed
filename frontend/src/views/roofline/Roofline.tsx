import type { FarOperator, Roofline } from "../../generated/operators";
import {
  type Bar,
  BarList,
  Columns,
  Legend,
  Loaded,
  label,
  MeanNote,
  Section,
  useApi,
  useColors,
  useFormat,
  useMeanFormat,
  useRanked,
} from "../../ui";
import { useFilters } from "../operators/Filters";
import { PeakInputs, PeaksUsed } from "./Peaks";
import { categoryOf, RooflineChart } from "./RooflineChart";

const MOST_POINTS = 1000;

function MostAbove({ rows }: { rows: FarOperator[] }) {
  const { category } = useColors();
  const { share } = useFormat();
  const { time } = useMeanFormat();
  const bars = rows.map(
    ({ name, family, above_roofline_us, time_us, event_id }): Bar => ({
      name,
      parts: [{ name: label(family), value: above_roofline_us, color: category(categoryOf(family)) }],
      note: share(above_roofline_us / time_us),
      trace: { event: event_id },
    }),
  );
  const families = new Map(
    bars.flatMap(({ parts }) => parts.map(({ name, color }) => [name, color] as const)),
  );
  return bars.length ? (
    <div class="stack">
      <h3 class="muted">Time above the roofline, and its share of the operator's time</h3>
      <MeanNote />
      <BarList label="Time above the roofline" bars={bars} format={time} />
      <Legend items={[...families].map(([name, color]) => ({ name, color }))} />
    </div>
  ) : null;
}

function Figures({ roofline }: { roofline: Roofline }) {
  const { answer, rows, furthest, peaks, on_host } = roofline;
  const points = useRanked(rows, "-time_us", MOST_POINTS, ["flops_per_byte"]).data?.rows ?? [];
  if (!rows.length) return <p class="muted">{answer}</p>;
  return (
    <>
      <p>
        {answer} {on_host && "The job had no device, so the times are the host's."}
      </p>
      <Columns>
        {points.length > 0 && <RooflineChart points={points} peaks={peaks} />}
        <MostAbove rows={furthest} />
      </Columns>
      <PeaksUsed peaks={peaks} precisions={[...new Set(points.map(({ precision }) => precision))]} />
    </>
  );
}

export function RooflinePanel() {
  return (
    <Loaded query={useApi<Roofline>("operators/roofline", { ...useFilters(), paged: "rows" })}>
      {(roofline) => (
        <Section
          title="Roofline"
          hint="An operator can be no faster than the device's peak FLOP rate, nor than its memory lets it be. Each point is an operator with one set of shapes; its size shows its time."
          actions={roofline.rows.length > 0 && <PeakInputs />}
        >
          <Figures roofline={roofline} />
        </Section>
      )}
    </Loaded>
  );
}
