import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import { pixels } from "./useSize";

const LEAST_HEIGHT = 80;
const KEY_STEPS: Record<string, number> = { ArrowUp: 30, ArrowDown: -30 };

/** Outlives the pane, so that the next selection opens at the same height. */
let chosenHeight: number | null = null;

interface Props {
  label: string;
  heading: ComponentChildren;
  actions?: ComponentChildren;
  onClose(): void;
  children: ComponentChildren;
}

/** The resizable pane under the timeline. */
export function Pane({ label, heading, actions, onClose, children }: Props) {
  const most = innerHeight - 220;
  const [height, setHeight] = useState(chosenHeight ?? Math.round(innerHeight * 0.33));
  const grabbed = useRef<number | null>(null);
  const resize = (wanted: number) => {
    chosenHeight = Math.max(LEAST_HEIGHT, Math.min(wanted, most));
    setHeight(chosenHeight);
  };
  return (
    <section class="trace-pane" aria-label={label} style={pixels({ height: Math.min(height, most) })}>
      <hr
        aria-label="Height of the pane"
        aria-valuenow={height}
        aria-valuemin={LEAST_HEIGHT}
        aria-valuemax={most}
        tabIndex={0}
        onKeyDown={(event) => resize(height + (KEY_STEPS[event.key] ?? 0))}
        onPointerDown={(event) => {
          grabbed.current = height + event.clientY;
          event.currentTarget.setPointerCapture(event.pointerId);
          event.preventDefault();
        }}
        onPointerMove={(event) => grabbed.current !== null && resize(grabbed.current - event.clientY)}
        onLostPointerCapture={() => {
          grabbed.current = null;
        }}
      />
      <header>
        <h2>{heading}</h2>
        {actions}
        <button type="button" class="button" title="Esc" onClick={onClose}>
          Close
        </button>
      </header>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it has to scroll by keyboard */}
      <div class="trace-pane-body" tabIndex={0}>
        {children}
      </div>
    </section>
  );
}
