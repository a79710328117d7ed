import { Answer, Loaded, type NoProps, Slot, useApi, type View, Warnings } from "../../ui";

declare module "../../registry" {
  interface Slots {
    "overview.top": NoProps;
    "overview.breakdown": NoProps;
  }
}

function OverviewPage() {
  return (
    <Loaded query={useApi<{ answer: string; warnings: string[] }>("overview")}>
      {(overview) => (
        <>
          <Answer>{overview.answer}</Answer>
          <Warnings warnings={overview.warnings} />
          <Slot name="overview.top" props={{}} />
          <Slot name="overview.breakdown" props={{}} />
        </>
      )}
    </Loaded>
  );
}

export default { page: { name: "overview", component: OverviewPage } } satisfies View;
