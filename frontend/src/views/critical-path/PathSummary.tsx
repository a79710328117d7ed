import type { CriticalPath, PathOperator } from "../../generated/idle";
import {
  type Column,
  type Hue,
  Loaded,
  label,
  Section,
  SplitBar,
  Table,
  TraceLink,
  useApi,
  useColors,
  useFormat,
} from "../../ui";
import { Approximate } from "./Approximate";

/** The hues are those that the same things have in Overview and in the causes of idle time. */
const CATEGORIES: Record<string, [Hue, hint: string]> = {
  compute: ["blue", "Kernels that compute."],
  communication: ["orange", "Collectives, on the device or on the host."],
  copy: ["green", "Copies and sets."],
  launch: ["brown", "From the end of a launch to the start of its work, up to 30 µs."],
  "between kernels": ["slate", "From the end of device work to the start of the next, up to 30 µs."],
  dependency: ["indigo", "Longer waits of launched work, for something that the profile does not show."],
  dataloader: ["red", "The host waits for a batch."],
  operators: ["sky", "The host is in an operator."],
  runtime: ["pink", "The host is in a call of the device's runtime, such as a launch."],
  python: ["sand", "The host is between operators."],
  unknown: ["grey", "The profile does not tell: the launch, or the host's work, was not recorded."],
};

const COLUMNS: Column<PathOperator>[] = [
  { key: "name", title: "Operator" },
  { key: "time_us", title: "On the path", width: 110 },
  { key: "time_share", title: "Share", hint: "Of the step.", bar: true },
];
const WITH_SIDES: Column<PathOperator>[] = [
  ...COLUMNS,
  { key: "host_us", title: "Host", hint: "Its own time on the path, with that of its runtime calls." },
  { key: "device_us", title: "Device", hint: "Its device work on the path, and the waits before that." },
];

export function PathSummary() {
  const { hue } = useColors();
  const { time } = useFormat();
  const partOf = ({ name, time_us }: CriticalPath["categories"][number]) => {
    const [color, hint] = CATEGORIES[name] ?? ["grey", undefined];
    // "Copy" is a family of kernels.
    return { name: name === "copy" ? "Memory copies" : label(name), value: time_us, color: hue(color), hint };
  };
  return (
    <Loaded query={useApi<CriticalPath>("idle/critical_path", { paged: "operators" })}>
      {(path) =>
        path.categories.length > 0 && (
          <Section
            title="Critical path"
            hint="The chain of host events, launches and device work that sets the length of the chosen step, or of the median one. Only a saving on this path shortens the step."
            actions={
              <>
                {path.approximate && <Approximate />}
                <TraceLink from={path.start_ns} to={path.end_ns} params={{ critical_path: 1 }}>
                  Highlight in Trace
                </TraceLink>
              </>
            }
          >
            <p>{path.answer}</p>
            <SplitBar parts={path.categories.map(partOf)} format={time} />
            <Table
              id="path"
              label="Path operators"
              rows={path.operators}
              columns={path.operators.some((each) => each.device_us) ? WITH_SIDES : COLUMNS}
              sort="-time_us"
              trace={({ event_id }) => ({ event: event_id })}
              maxHeight="320px"
            />
          </Section>
        )
      }
    </Loaded>
  );
}
