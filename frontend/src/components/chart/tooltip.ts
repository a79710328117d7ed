/** Chart tooltips are built from DOM nodes, so that a name from a profile can never become markup. */

export type TooltipRow = [label: string, value: string, color?: string];

const MAX_TITLE = 400;

function element(tag: string, className: string, ...children: (Node | string)[]): HTMLElement {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

export function tooltip(title: string, rows: TooltipRow[] = []): HTMLElement {
  const lines = rows.map(([label, value, color]) => {
    const name = element("span", "", label);
    if (color) {
      const swatch = element("span", "swatch");
      swatch.style.background = color;
      name.prepend(swatch);
    }
    return element("div", "chart-tooltip-row", name, element("b", "", value));
  });
  const heading = title.length > MAX_TITLE ? `${title.slice(0, MAX_TITLE)}…` : title;
  return element("div", "chart-tooltip", element("div", "", heading), ...lines);
}

/** A copy of a chart's option in which the strings that tooltip formatters return are shown as text. */
export function withTextTooltips<T>(option: T, inTooltip = false): T {
  if (Array.isArray(option)) return option.map((item) => withTextTooltips(item, inTooltip)) as T;
  if (!option || Object.getPrototypeOf(option) !== Object.prototype) return option;
  const entries = Object.entries(option).map(([key, value]) => {
    if (!(inTooltip && key === "formatter" && typeof value === "function")) {
      return [key, withTextTooltips(value, key === "tooltip")];
    }
    const formatter = (...args: unknown[]) => {
      const content = value(...args);
      return typeof content === "string" && content ? tooltip(content) : content;
    };
    return [key, formatter];
  });
  return Object.fromEntries(entries);
}
