import type { Overview } from "../../generated/overview";
import { Answer, Loaded, label, Slot, useApi, type View, ViewLink, Warnings } from "../../ui";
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

const hasTiming = ({ host, devices }: Overview) => host !== null || devices.length > 0;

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
          {overview.other_view && (
            <div class="controls">
              <ViewLink view={overview.other_view} class="button">
                Open {label(overview.other_view)}
              </ViewLink>
            </div>
          )}
          {(hasTiming(overview) || overview.other_view === "memory") && (
            <Slot name="overview.top" props={{ overview }} />
          )}
          {hasTiming(overview) && <Timing overview={overview} />}
          <Environment overview={overview} />
        </>
      )}
    </Loaded>
  );
}

export default { page: { name: "overview", component: OverviewPage } } satisfies View;
