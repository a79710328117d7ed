import type { Peaks } from "../../generated/operators";
import { setUrl, useFormat, useSelection } from "../../ui";
import "./roofline.css";

function PeakInput({ name, label }: { name: "peak_tflops" | "peak_gbps"; label: string }) {
  const value = useSelection()[name] ?? "";
  return (
    <label class="field roofline-peak">
      <span class="muted">{label}</span>
      <input
        key={value}
        type="number"
        min={0.000001}
        max={1e9}
        step="any"
        placeholder="default"
        defaultValue={value}
        onChange={({ currentTarget }) =>
          currentTarget.reportValidity() && setUrl({ [name]: currentTarget.value })
        }
      />
    </label>
  );
}

export function PeakInputs() {
  return (
    <>
      <PeakInput name="peak_tflops" label="Peak TFLOP/s" />
      <PeakInput name="peak_gbps" label="Peak GB/s" />
    </>
  );
}

export function computePeak(peaks: Peaks, precision: string | null): number | null {
  return peaks.supplied.tflop_per_s ?? peaks.tflop_per_s[precision ?? ""] ?? null;
}

/** Names the peaks that the shares are taken of. */
export function PeaksUsed({ peaks, precisions }: { peaks: Peaks; precisions: (string | null)[] }) {
  const { number } = useFormat();
  const { supplied, known_as, device, gb_per_s } = peaks;
  const whose = (own: number | null) => (own ? "supplied" : `${known_as}, vendor's figure`);
  const rates = precisions.flatMap((precision) => {
    const peak = computePeak(peaks, precision);
    return peak ? [`${number(peak)} TFLOP/s in ${precision}`] : [];
  });
  const compute = supplied.tflop_per_s ? `${number(supplied.tflop_per_s)} TFLOP/s` : rates.join(", ");
  const parts = [
    compute && `${compute} (${whose(supplied.tflop_per_s)})`,
    gb_per_s && `${number(gb_per_s)} GB/s (${whose(supplied.gb_per_s)})`,
  ].filter(Boolean);
  const lacks = !gb_per_s || precisions.some((precision) => !computePeak(peaks, precision));
  return (
    <p class="muted roofline-peaks">
      {parts.length > 0 && `Peaks: ${parts.join("; ")}. `}
      {lacks &&
        `${parts.length ? "Other" : "The"} peaks of ${device ?? "this device"} are unknown. Enter them to get shares.`}
    </p>
  );
}
