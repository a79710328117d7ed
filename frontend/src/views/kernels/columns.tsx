import type { CopyRow, KernelRow } from "../../generated/kernels";
import { Category, type Column, Name, useFormat } from "../../ui";

export const HINTS = {
  family: "What kind of work the kernel does, judged from its name.",
  tensorCores:
    "Whether the kernel uses Tensor Cores, judged from its name; unknown where the name does not tell.",
  blocks:
    "Blocks in the grid for each multiprocessor (SM), weighted by time. Below 1, some SMs have no work.",
  occupancy:
    "The profiler's estimate of active warps against the most that an SM can hold, weighted by time.",
};

const dimensions = (sizes: number[] | null) => sizes?.join(" × ") ?? null;

/** By launch, the configuration takes the room of what an expanded row also shows. */
function kernelColumns(byLaunch: boolean): Column<KernelRow>[] {
  const launch: Column<KernelRow>[] = [
    { key: "operator", title: "Operator", kind: "name", width: 190 },
    { key: "grid", title: "Grid", kind: "text", width: 110, value: (row) => dimensions(row.grid) },
    { key: "block", title: "Block", kind: "text", width: 96, value: (row) => dimensions(row.block) },
    { key: "registers", title: "Registers", hint: "For each thread." },
    { key: "shared_memory_bytes", title: "Shared memory", hint: "For each block." },
  ];
  return [
    {
      key: "name",
      title: "Kernel",
      render: ({ name }) => (
        <span class="kernels-name">
          <Name name={name} />
        </span>
      ),
    },
    ...(byLaunch ? launch : []),
    {
      key: "family",
      title: "Family",
      hint: HINTS.family,
      width: 136,
      render: (row) => <Category name={row.family} />,
      hidden: byLaunch,
    },
    { key: "calls", title: "Calls", perStep: "calls_per_step", meanHidden: true },
    { key: "total_us", title: "Total", perStep: "per_step_us" },
    { key: "time_share", title: "Share", hint: "Of all kernel time.", bar: true, hidden: byLaunch },
    { key: "mean_us", title: "Mean", hint: "Of one call." },
    { key: "max_us", title: "Max", hidden: byLaunch },
    { key: "min_us", title: "Min", hidden: true },
    { key: "blocks_per_sm", title: "Blocks per SM", hint: HINTS.blocks, hidden: byLaunch },
    { key: "occupancy_share", title: "Occupancy", hint: HINTS.occupancy, hidden: byLaunch },
    { key: "tensor_cores", title: "Tensor Cores", kind: "flag", hint: HINTS.tensorCores, hidden: byLaunch },
  ];
}

export const KERNEL_COLUMNS = { name: kernelColumns(false), launch: kernelColumns(true) };

function Bandwidth({ row: { bandwidth_gb_per_s: rate } }: { row: CopyRow }) {
  return <>{useFormat().si(rate === null ? null : rate * 1e9, "B/s")}</>;
}

export const COPY_COLUMNS: Column<CopyRow>[] = [
  { key: "name", title: "Copy or set" },
  { key: "calls", title: "Calls", sum: true },
  { key: "total_us", title: "Total", perStep: "per_step_us", bar: true },
  { key: "mean_us", title: "Mean" },
  { key: "max_us", title: "Max" },
  { key: "min_us", title: "Min" },
  { key: "total_bytes", title: "Size", hint: "Of all calls." },
  {
    key: "bandwidth_gb_per_s",
    title: "Bandwidth",
    hint: "Total bytes over total time.",
    render: (row) => <Bandwidth row={row} />,
  },
];
