import type { DeviceSplit, HostSplit } from "../../generated/overview";

export const HINTS = {
  step: "A step lasts until the device has finished the work that it launched, and the next begins no earlier.",
  hostStep:
    "How long the step's own range lasts on the host, which may run ahead of the device. It can exceed the step time, where the host waits for work from before the recording.",
  utilisation: "The share of the step in which the device runs any kernel, copy or set.",
  smEfficiency:
    "The mean share of the device's multiprocessors (SMs) that have a block to run, over the step.",
  occupancy:
    "The profiler's estimate of active warps against the most that an SM can hold, weighted by kernel time.",
  tensorCores:
    "The share of the steps' matrix product, convolution and attention time in kernels whose names show that they use Tensor Cores.",
};

/** A part of a step's time. `category` gives its colour. */
export interface SplitPart<Split> {
  key: keyof Split & string;
  name: string;
  category: string;
  hint: string;
}

export const DEVICE_PARTS: SplitPart<DeviceSplit>[] = [
  {
    key: "compute_us",
    name: "Compute",
    category: "compute",
    hint: "A kernel other than communication is running.",
  },
  {
    key: "communication_us",
    name: "Exposed communication",
    category: "communication",
    hint: "Communication that no compute hides.",
  },
  { key: "copy_us", name: "Exposed copies", category: "copy", hint: "Copies and sets that no kernel hides." },
  { key: "idle_us", name: "Idle", category: "idle", hint: "The device has nothing to run." },
];

export const HOST_PARTS: SplitPart<HostSplit>[] = [
  {
    key: "operators_us",
    name: "Operators",
    category: "operator",
    hint: "Inside operators, apart from the other parts here.",
  },
  {
    key: "runtime_us",
    name: "Runtime",
    category: "runtime",
    hint: "Calls into the device's runtime, such as kernel launches.",
  },
  { key: "blocked_us", name: "Blocked", category: "blocked", hint: "Calls that wait for the device." },
  {
    key: "communication_us",
    name: "Communication",
    category: "communication",
    hint: "Collectives, sends and receives on the host.",
  },
  {
    key: "dataloader_us",
    name: "Dataloader",
    category: "dataloader",
    hint: "Inside the data loader, or waiting for it.",
  },
  {
    key: "other_us",
    name: "Python and other",
    category: "other",
    hint: "Everything else: mostly Python between operators.",
  },
];
