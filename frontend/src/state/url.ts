/** The page's whole state lives in TensorBoard's URL. */
import { useCallback } from "preact/hooks";
import type { ViewName } from "../registry";
import { formatHash, parseHash, patched, stateForView, type UrlPatch, type UrlState } from "./hash";
import { hostWindow } from "./host";
import { createStore, useStore } from "./store";

export interface HistoryOptions {
  /** Replace the history entry, for changes that Back should skip (typing, panning). */
  replace?: boolean;
}

const store = createStore<UrlState>({});

export function followHostUrl(): void {
  const host = hostWindow();
  const read = () => store.set(parseHash(host.location.hash));
  const listening = new AbortController();
  host.addEventListener("hashchange", read, { signal: listening.signal });
  host.addEventListener("popstate", read, { signal: listening.signal });
  window.addEventListener("pagehide", (event) => event.persisted || listening.abort());
  read();
}

/** Absolute, because the frame's <base> would send a bare fragment to another page. */
function addressOf(state: UrlState, tab?: string): string {
  return hostWindow().location.href.replace(/#.*/, "") + formatHash(state, tab);
}

function write(state: UrlState, { replace }: HistoryOptions): void {
  if (formatHash(state) === formatHash(store.get())) return;
  const { history, location } = hostWindow();
  // The frame lives on behind TensorBoard's other tabs, and must not switch back to its own.
  const tab = location.hash.match(/^#([^&=]+)(&|$)/)?.[1];
  history[replace ? "replaceState" : "pushState"](history.state, "", addressOf(state, tab));
  store.set(state);
}

export function getUrl(): UrlState {
  return store.get();
}

/** Changes several keys at once, as one history entry. */
export function setUrl(patch: UrlPatch, options: HistoryOptions = {}): void {
  write(patched(store.get(), patch), options);
}

export function openView(view: ViewName, params?: UrlPatch): void {
  write(stateForView(store.get(), view, params), {});
}

export function useViewAddress(view: ViewName, params?: UrlPatch): string {
  return useStore(store, (state) => addressOf(stateForView(state, view, params)));
}

export function useUrlValue(key: string): string | undefined {
  return useStore(store, (state) => state[key]);
}

type Setter<T> = (value: T | null, options?: HistoryOptions) => void;

/** Like useState, for one key of the URL. The fallback is left out of the URL. */
export function useUrlState(key: string, fallback = ""): [string, Setter<string>] {
  const set = useCallback<Setter<string>>(
    (value, options) => setUrl({ [key]: value === fallback ? null : value }, options),
    [key, fallback],
  );
  return [useUrlValue(key) ?? fallback, set];
}

/** One of a few choices; the first is the default, and stands in for any other value in the URL. */
export function useUrlChoice<const T extends string>(
  key: string,
  choices: readonly [T, ...T[]],
): [T, Setter<T>] {
  const [value, set] = useUrlState(key, choices[0]);
  return [choices.find((choice) => choice === value) ?? choices[0], set];
}
