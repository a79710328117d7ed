import { Badge, Hint } from "../../ui";

export function Approximate() {
  return (
    <Hint text="The profile has no synchronisation records, so waits between streams are inferred from their times. Record with enable_cuda_sync_events=True in experimental_config to get them.">
      <Badge tone="warning">approximate</Badge>
    </Hint>
  );
}
