import { COLORS, type Colors, type Theme } from "../lib/palette";
import { hostWindow } from "./host";
import { createStore, useStore } from "./store";

const store = createStore<Theme>("light");

/** Follows TensorBoard's theme toggle, and hands the theme's colours to CSS as variables. */
export function followHostTheme(): void {
  const { body } = hostWindow().document;
  const read = () => {
    const theme = body.classList.contains("dark-mode") ? "dark" : "light";
    const root = document.documentElement;
    root.dataset.theme = theme;
    root.style.colorScheme = theme;
    for (const [name, color] of Object.entries(COLORS[theme].ui)) root.style.setProperty(`--${name}`, color);
    store.set(theme);
  };
  new MutationObserver(read).observe(body, { attributeFilter: ["class"] });
  read();
}

export function useColors(): Colors {
  return COLORS[useStore(store, (theme) => theme)];
}
