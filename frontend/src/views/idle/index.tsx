import type { Idle } from "../../generated/idle";
import {
  Answer,
  Loaded,
  NoDeviceWork,
  Section,
  Select,
  Slot,
  SplitBar,
  Tile,
  Tiles,
  useApi,
  useColors,
  useFormat,
  useUrlState,
  type View,
  Warnings,
} from "../../ui";
import { Blocking, Launches, Stretches } from "./Calls";
import { causeOf } from "./causes";
import { Events } from "./Events";
import { QueueChart } from "./QueueChart";

declare module "../../registry" {
  interface Slots {
    "idle.analysis": { device: number | null };
  }
}

function Figures({ idle }: { idle: Idle }) {
  const { count, share, time } = useFormat();
  return (
    <Tiles>
      <Tile
        label="Idle per step"
        value={time(idle.step_idle_us)}
        note={`${share(idle.idle_share)} of the step`}
        hint="Time without a kernel, copy or set, in the Overview's mean step."
      />
      <Tile
        label="Idle in all"
        value={time(idle.idle_us)}
        hint="Summed over the steps, as all figures below are."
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
  const { hue } = useColors();
  const parts = idle.causes.map(({ name, idle_us }) => {
    const cause = causeOf(name);
    return { name: cause.label, hint: cause.hint, color: hue(cause.hue), value: idle_us };
  });
  const { time } = useFormat();
  return parts.length ? (
    <Section title="Why" hint="Each instant of idle time has one cause.">
      <SplitBar parts={parts} format={time} />
    </Section>
  ) : null;
}

function IdlePage() {
  const [device, setDevice] = useUrlState("device");
  return (
    <Loaded query={useApi<Idle>("idle", { device })}>
      {(idle) => (
        <>
          {idle.device_id !== null && <Answer>{idle.answer}</Answer>}
          <Warnings warnings={idle.warnings} />
          {idle.device_id === null ? (
            <>
              <NoDeviceWork />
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
                <QueueChart device={idle.device_id} />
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
