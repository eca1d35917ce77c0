// Light or dark. The style sheet owns every colour, and the charts read theirs from it.

const color = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

const SERIES_COLORS = 8;
// Plotly's symbols, and the characters that stand for them in a legend.
const SYMBOLS = Object.entries({
  circle: "●",
  square: "■",
  diamond: "◆",
  "triangle-up": "▲",
  "triangle-down": "▼",
  cross: "✚",
  x: "✖",
  star: "★",
  "circle-open": "○",
  "square-open": "□",
  "diamond-open": "◇",
  "triangle-up-open": "△",
  "triangle-down-open": "▽",
});

/** How a series is drawn. `position` is its place before any filter, so that it keeps its looks under one. */
function seriesStyle(position) {
  const [symbol, glyph] = SYMBOLS[position % SYMBOLS.length];
  return { tone: `series-${position % SERIES_COLORS}`, symbol, glyph };
}

/** Follows the system's theme until the button that this returns is pressed. */
function themeButton() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const button = el("button", { type: "button", id: "theme", onclick: () => use(!isDark()) });
  const isDark = () => document.documentElement.dataset.theme === "dark";
  function use(dark) {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    fill(button, dark ? "Light" : "Dark");
    button.setAttribute("aria-label", `Switch to the ${dark ? "light" : "dark"} theme`);
    redrawCharts();
  }
  system.addEventListener("change", () => use(system.matches));
  use(system.matches);
  return button;
}
