import { useLayoutEffect, useRef } from "preact/hooks";
import type { EventPlace } from "../../generated/trace";
import { markOf } from "./model";
import { isForTimeline } from "./timeline/steering";
import type { Viewport } from "./timeline/viewport";
import type { Choice } from "./useChoice";

export const KEY_HELP: [keys: string[], action: string][] = [
  [["W", "S"], "Zoom in and out, at the pointer"],
  [["A", "D"], "Pan left and right"],
  [["0"], "Show the whole trace"],
  [["F"], "Fit the selection"],
  [[",", "."], "Select the previous or next event of the row"],
  [["[", "]"], "Follow an arrow back or forward"],
  [["U"], "Select the enclosing event"],
  [["Esc"], "Clear the selection, then the search"],
  [["/"], "Search; then Enter for the next match, and Shift+Enter for the previous"],
  [["?"], "Show this help"],
  [["Ctrl+wheel", "Pinch"], "Zoom"],
  [["Shift+drag", "Shift+wheel", "Swipe"], "Pan"],
  [["Drag"], "Select a range"],
  [["Double-click"], "Fit an event"],
];

interface Commands {
  fit(): void;
  help(): void;
  search(): void;
  clearSearch(): void;
}

/** The keys that act once. Those that are held are in timeline/steering.ts. */
export function useKeys(view: Viewport, choice: Choice, commands: Commands): void {
  const { source, mark, range } = choice;
  const detail = choice.detail.data?.event.event_id === mark?.id ? choice.detail.data : undefined;
  const go = (place: EventPlace | null | undefined, replace = true) => {
    if (source && place) choice.goTo(markOf(source, place), { replace });
  };
  const actions: Record<string, () => void> = {
    "0": () => view.glide(view.bounds),
    f: commands.fit,
    ",": () => go(detail?.previous),
    ".": () => go(detail?.next),
    u: () => go(detail?.parent),
    "[": () => go(detail?.links.find((link) => link.incoming)?.source, false),
    "]": () => go(detail?.links.find((link) => !link.incoming)?.target, false),
    escape: source || range ? choice.clear : commands.clearSearch,
    "/": commands.search,
    "?": commands.help,
  };
  const latest = useRef(actions);
  latest.current = actions;

  useLayoutEffect(() => {
    const press = (event: KeyboardEvent) => {
      const action = latest.current[event.key.toLowerCase()];
      if (!action || !isForTimeline(event)) return;
      event.preventDefault();
      action();
    };
    document.addEventListener("keydown", press);
    return () => document.removeEventListener("keydown", press);
  }, []);
}
