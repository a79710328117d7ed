import type { Overview } from "../../generated/overview";
import { Answer, Loaded, Slot, useApi, type View, ViewLink, Warnings } from "../../ui";
import { Breakdown } from "./Breakdown";
import { Environment } from "./Environment";
import { EventTypes } from "./EventTypes";
import { Figures } from "./Figures";
import { Phases } from "./Phases";
import { Ranges } from "./Ranges";
import { Steps } from "./Steps";

declare module "../../registry" {
  interface Slots {
    "overview.top": { overview: Overview };
    "overview.breakdown": { overview: Overview };
  }
}

function Timing({ overview }: { overview: Overview }) {
  return (
    <>
      <Figures overview={overview} />
      <Breakdown overview={overview} />
      <Slot name="overview.breakdown" props={{ overview }} />
      <Phases overview={overview} />
      {overview.has_steps && <Steps overview={overview} />}
      <EventTypes overview={overview} />
      <Ranges overview={overview} />
    </>
  );
}

function OverviewPage() {
  return (
    <Loaded query={useApi<Overview>("overview")}>
      {(overview) => (
        <>
          <Answer>{overview.answer}</Answer>
          <Warnings warnings={overview.warnings} />
          <Slot name="overview.top" props={{ overview }} />
          {overview.host || overview.devices.length ? (
            <Timing overview={overview} />
          ) : (
            <ViewLink view="trace">Open Trace</ViewLink>
          )}
          <Environment overview={overview} />
        </>
      )}
    </Loaded>
  );
}

export default { page: { name: "overview", component: OverviewPage } } satisfies View;
