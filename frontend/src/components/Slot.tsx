import type { ComponentChildren, ComponentType } from "preact";
import { useErrorBoundary } from "preact/hooks";
import { panelsOf, type Slots } from "../registry";
import { Failure } from "./status";

/** Keeps a fault in one page or panel from blanking the rest. */
export function Boundary({ children }: { children: ComponentChildren }) {
  const [error, reset] = useErrorBoundary((error) => console.error(error));
  return error ? <Failure error={error} onRetry={reset} /> : children;
}

/** The panels that other views contribute to this place. */
export function Slot<Name extends keyof Slots>({ name, props }: { name: Name; props: Slots[Name] }) {
  return (
    <>
      {panelsOf(name).map(({ component }, index) => {
        const Panel = component as ComponentType<object>;
        return (
          <Boundary key={index}>
            <Panel {...props} />
          </Boundary>
        );
      })}
    </>
  );
}
