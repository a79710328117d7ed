import type { Overview } from "../../generated/overview";
import { Facts, Section, useFormat, ViewLink } from "../../ui";
import { PeakInputs, PeaksUsed } from "./Peaks";

export function Utilisation({ overview }: { overview: Overview }) {
  const { share, si } = useFormat();
  const flops = overview.flop_utilisation;
  if (!flops) return null;
  const known = (value: number | null, text: (value: number) => string) =>
    value === null ? null : text(value);
  return (
    <Section
      title="FLOP utilisation"
      hint="Of matrix products, convolutions and attention whose shapes were recorded."
      actions={<PeakInputs />}
    >
      <Facts
        facts={[
          [
            "Of the peak",
            share(flops.utilisation_share),
            "The time that the FLOPs would take at the peak rate of their precision, of the step time.",
          ],
          [
            "Achieved",
            known(flops.tflop_per_s, (rate) => si(rate * 1e12, "FLOP/s")),
            "Per device, over the whole step, idle time included.",
          ],
          [overview.has_steps ? "Per step" : "In all", si(flops.step_flops, "FLOP")],
          [
            "Device time covered",
            known(flops.covered_share, share),
            "The share of device time in operators whose FLOPs or bytes are known. The rest may hold more FLOPs.",
          ],
          [
            "By operator",
            <ViewLink key="link" view="operators" params={{ operators_figures: "rates" }}>
              Rates and roofline
            </ViewLink>,
          ],
        ]}
      />
      <PeaksUsed peaks={flops.peaks} precisions={[flops.precision]} />
    </Section>
  );
}
