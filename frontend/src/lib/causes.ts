/** The name, colour and meaning of each cause of a step's time, in every view. */
import { CATEGORIES, type Hue } from "./palette";

export interface Cause {
  label: string;
  hue: Hue;
  hint: string;
}

const UNKNOWN_CAUSE: Cause = {
  label: "Unknown",
  hue: CATEGORIES.unknown,
  hint: "The device is idle, and the launch of its next work is not in the recording.",
};

const CAUSES: Record<string, Cause> = {
  compute: {
    label: "Compute",
    hue: CATEGORIES.compute,
    hint: "A kernel other than communication is running.",
  },
  communication: {
    label: "Exposed communication",
    hue: CATEGORIES.communication,
    hint: "Communication on the device that no compute hides.",
  },
  copy: { label: "Exposed copies", hue: CATEGORIES.copy, hint: "Copies and sets that no kernel hides." },
  idle: { label: "Idle", hue: CATEGORIES.idle, hint: "The device has nothing to run." },
  loading: {
    label: "Loading data",
    hue: CATEGORIES.dataloader,
    hint: "The host loads a batch, or waits for one.",
  },
  capturing: {
    label: "Capturing a graph",
    hue: "pink",
    hint: "The host captures or instantiates a graph. Launches during a capture start no kernel.",
  },
  compiling: { label: "Compiling", hue: "teal", hint: "The host compiles." },
  code_loading: {
    label: "Loading code",
    hue: "teal",
    hint: "The driver or a library starts up, or the code of a new kernel is loaded.",
  },
  allocating: {
    label: "Allocating",
    hue: "lime",
    hint: "The host takes or gives back device or pinned memory.",
  },
  blocking: {
    label: "After a blocking call",
    hue: CATEGORIES.blocked,
    hint: "The host is in a call that waits for the device, or is catching up after one. Without the call, queued work would have hidden this time.",
  },
  communicating: {
    label: "Communicating",
    hue: CATEGORIES.communication,
    hint: "The host waits for a collective that runs on the host, as those of Gloo, MPI and UCC do.",
  },
  dispatching: {
    label: "Running operators",
    hue: CATEGORIES.operator,
    hint: "The host is inside an operator or a runtime call.",
  },
  python: { label: "Running Python", hue: CATEGORIES.python, hint: "The host is between operators." },
  unrecorded: {
    label: "Host, not recorded",
    hue: "slate",
    hint: "The host is late. Record the CPU's activity to see why.",
  },
  latency: {
    label: "Launch latency",
    hue: "brown",
    hint: "The next work had been launched, and began within 30 µs.",
  },
  dependency: {
    label: "Queued, not started",
    hue: "indigo",
    hint: "The next work had been launched, and waited 30 µs or more: for another device, another process, or work that was not recorded.",
  },
  lost: {
    label: "Work not recorded",
    hue: "olive",
    hint: "Work was launched that the recording lacks, so the device may or may not be idle.",
  },
};

export const causeOf = (name: string): Cause => CAUSES[name] ?? UNKNOWN_CAUSE;

/** The split of a device's time says "unknown" for the time of lost work. */
export const devicePartOf = (name: string): Cause => causeOf(name === "unknown" ? "lost" : name);
