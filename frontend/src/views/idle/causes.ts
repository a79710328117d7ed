import type { Hue } from "../../ui";

interface Cause {
  label: string;
  hue: Hue;
  hint: string;
}

const UNKNOWN_CAUSE: Cause = {
  label: "Unknown",
  hue: "grey",
  hint: "The next work was launched before the recording, or the recorder dropped it.",
};

const CAUSES: Record<string, Cause> = {
  loading: { label: "Loading data", hue: "red", hint: "The host was late, and waited for a batch." },
  compiling: { label: "Compiling", hue: "teal", hint: "The host was late, and compiled or loaded code." },
  allocating: {
    label: "Allocating",
    hue: "green",
    hint: "The host was late, and took or gave back device or pinned memory.",
  },
  blocking: {
    label: "After a blocking call",
    hue: "wine",
    hint: "The host had waited for the device, and was not ahead of it again yet.",
  },
  communicating: {
    label: "Communicating",
    hue: "orange",
    hint: "The host was late, during a Gloo or MPI collective.",
  },
  dispatching: {
    label: "Dispatching operators",
    hue: "sky",
    hint: "The host was late, inside an operator or a runtime call.",
  },
  python: { label: "Running Python", hue: "sand", hint: "The host was late, between operators." },
  unrecorded: {
    label: "Host, not recorded",
    hue: "slate",
    hint: "The host was late. Record ProfilerActivity.CPU to see why.",
  },
  latency: {
    label: "Launch latency",
    hue: "pink",
    hint: "The next work had been launched, and began within 30 µs.",
  },
  dependency: {
    label: "Waiting on another stream",
    hue: "indigo",
    hint: "The next work had been launched, and waited 30 µs or more: for an event, another device or another process.",
  },
};

export const causeOf = (name: string): Cause => CAUSES[name] ?? UNKNOWN_CAUSE;
