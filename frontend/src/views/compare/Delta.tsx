import { Badge, label, signed, useFormat } from "../../ui";

export const NOISE =
  "A change is noise if it is within the steps' own spread: the standard deviations of both sides, combined.";

export function toneOf(delta: number | null, noise?: boolean | null): string {
  if (!delta || noise) return "muted";
  return delta > 0 ? "compare-worse" : "compare-better";
}

/** A signed time. Noise is grey, after ≈. */
export function Delta({ of }: { of: { delta_us: number | null; noise: boolean | null } | null }) {
  const { time } = useFormat();
  const delta = of?.delta_us ?? null;
  return (
    <span class={toneOf(delta, of?.noise)} title={of?.noise ? NOISE : undefined}>
      {of?.noise ? "≈ " : ""}
      {signed(time, delta)}
    </span>
  );
}

interface Marked {
  status?: string | null;
  noise?: boolean | null;
  fused_into?: string[];
}

export function markOf({ status, noise, fused_into }: Marked): string {
  return fused_into?.length ? "removed, fused" : (status ?? (noise ? "noise" : ""));
}

export function Mark({ row }: { row: Marked }) {
  const mark = markOf(row);
  if (!row.status) return <span class="muted">{label(mark)}</span>;
  return <Badge tone={row.status === "added" ? "warning" : "good"}>{label(mark)}</Badge>;
}
