import { useLayoutEffect, useReducer } from "preact/hooks";

export interface Store<T> {
  get(): T;
  set(value: T): void;
  subscribe(listener: () => void): () => void;
}

export function createStore<T>(initial: T): Store<T> {
  let current = initial;
  const listeners = new Set<() => void>();
  return {
    get: () => current,
    set(value) {
      current = value;
      for (const listener of [...listeners]) listener();
    },
    subscribe(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
  };
}

/** A part of a store's value; the component renders again only when that part changes. */
export function useStore<T, Part>(store: Store<T>, select: (value: T) => Part): Part {
  const [, refresh] = useReducer<number, void>((count) => count + 1, 0);
  const part = select(store.get());
  useLayoutEffect(() => {
    const check = () => {
      if (select(store.get()) !== part) refresh();
    };
    check();
    return store.subscribe(check);
  });
  return part;
}
