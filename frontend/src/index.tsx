import "./theme.css";
import views from "virtual:views";
import { render as mount } from "preact";
import { registerViews } from "./registry";
import { App } from "./shell/App";
import { followHostTheme } from "./state/theme";
import { followHostUrl } from "./state/url";

function loadStyles(): Promise<unknown> {
  const link = document.createElement("link");
  link.rel = "stylesheet";
  link.href = new URL("index.css", import.meta.url).href;
  document.head.append(link);
  return new Promise((resolve) => {
    link.onload = link.onerror = resolve;
  });
}

/** TensorBoard calls this once, inside the tab's frame. */
export async function render(): Promise<void> {
  document.documentElement.lang = "en";
  document.title = "Profiler";
  registerViews(views);
  followHostTheme();
  followHostUrl();
  await loadStyles();
  mount(<App />, document.body.appendChild(document.createElement("div")));
}
