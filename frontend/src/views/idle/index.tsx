import type { Idle } from "../../generated/idle";
import {
  Answer,
  CauseBar,
  Loaded,
  MeanNote,
  NoDeviceWork,
  plural,
  Section,
  Select,
  Slot,
  Tile,
  Tiles,
  useApi,
  useFormat,
  useUrlState,
  type View,
  Warnings,
} from "../../ui";
import { Blocking, Launches, Stretches } from "./Calls";
import { Events } from "./Events";
import { QueueChart } from "./QueueChart";

declare module "../../registry" {
  interface Slots {
    "idle.analysis": { device: number | null };
  }
}

function Figures({ idle }: { idle: Idle }) {
  const { count, share, time } = useFormat();
  const steps = idle.step_count;
  return (
    <Tiles>
      {steps !== null && (
        <Tile
          label="Idle per step"
          value={time(idle.step_idle_us)}
          note={`${share(idle.idle_share)} of the step`}
          hint="Time without a kernel, copy or set, in the Overview's mean step."
        />
      )}
      <Tile
        label="Idle in all"
        value={time(idle.idle_us)}
        note={steps === null ? `${share(idle.idle_share)} of the recording` : `in ${plural(steps, "step")}`}
        hint="Time without a kernel, copy or set. Where the recording lacks launched work, the time is unknown and not counted."
      />
      <Tile label="Gaps" value={count(idle.gaps)} hint="Stretches of idle time." />
      <Tile
        label="Deepest queue"
        value={count(idle.max_queue_depth)}
        hint="The most work that was launched and not finished at one time."
      />
    </Tiles>
  );
}

function Causes({ idle }: { idle: Idle }) {
  return idle.causes.length ? (
    <Section title="Why" hint="Each instant of idle time has one cause." actions={<MeanNote />}>
      <CauseBar times={idle.causes.map(({ name, idle_us }) => [name, idle_us])} />
    </Section>
  ) : null;
}

function IdlePage() {
  const [device, setDevice] = useUrlState("device");
  return (
    <Loaded
      query={useApi<Idle>("idle", { device, paged: "sources,events,blocking,stretches,launched_kernels" })}
    >
      {(idle) => (
        <>
          {idle.device_id !== null && <Answer>{idle.answer}</Answer>}
          <Warnings warnings={idle.warnings} />
          {idle.device_id === null ? (
            <>
              <NoDeviceWork reason={idle.answer} />
              <Slot name="idle.analysis" props={{ device: null }} />
              <Stretches idle={idle} />
            </>
          ) : (
            <>
              {idle.devices.length > 1 && (
                <div class="controls">
                  <Select
                    label="Device"
                    value={String(idle.device_id)}
                    options={idle.devices.map((id) => ({ value: String(id), label: String(id) }))}
                    onChange={setDevice}
                  />
                </div>
              )}
              <Figures idle={idle} />
              <Causes idle={idle} />
              <Section
                title="Queue depth"
                hint="Device work that is launched and not finished. At 0 the device is idle. Click to open that time in Trace."
              >
                <QueueChart device={device} />
              </Section>
              <Events idle={idle} />
              <Slot name="idle.analysis" props={{ device: idle.device_id }} />
              <Blocking idle={idle} />
              <Stretches idle={idle} />
              <Launches idle={idle} />
            </>
          )}
        </>
      )}
    </Loaded>
  );
}

export default { page: { name: "idle", component: IdlePage, profileKeys: ["device"] } } satisfies View;
