// The only file that calls Plotly. A chart is drawn when it nears the screen, and freed once it has left the page.

/** Plotly reads a subset of HTML in every label, so each string from a result file goes through this. */
const inert = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

// The buttons are listed because Plotly's own choice has one that uploads the chart.
const plotlyConfig = () => ({
  displaylogo: false,
  doubleClick: false,
  modeBarButtons: [[{ name: "Zoom out", icon: Plotly.Icons.home, click: zoomOut }]],
  showSendToCloud: false,
  showTips: false,
  typesetMath: false,
});

const charts = new Map(); // element → {label, figure, near, stale}

const nearScreen = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (charts.has(target)) charts.get(target).near = isIntersecting;
      drawChart(target);
    }
  },
  { rootMargin: "400px" },
);

const resized = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    const state = charts.get(target);
    if (state && state.width !== target.clientWidth) state.stale = true;
    requestAnimationFrame(() => drawChart(target));
  }
});

/**
 * A chart's element. `figure(width)` returns Plotly's {data, layout}. A trace's `customdata` has, for each point,
 * {lines, open?}: its tooltip, and what a click does.
 */
function chart(label, height, figure) {
  const node = el("div.chart", { role: "img", "aria-label": label, style: { height: `${height}px` } });
  charts.set(node, { label, figure, near: false, stale: true });
  nearScreen.observe(node);
  resized.observe(node);
  queueMicrotask(freeRemovedCharts);
  return node;
}

function drawChart(node) {
  const state = charts.get(node);
  if (!state?.stale || !(state.near || isPrinting()) || !node.clientWidth) return;
  const first = state.width === undefined;
  Object.assign(state, { stale: false, width: node.clientWidth });
  const { data, layout } = state.figure(state.width);
  state.factors = new Map(Object.entries(layout).map(([name, part]) => [name, part.factor ?? 1]));
  for (const name of Object.keys(layout)) {
    const ends = chosen(zoomKey(state.label, name))?.split("_").map(Number) ?? [];
    const range = ends.map((end) =>
      layout[name].type === "log" ? Math.log10(end) : end / state.factors.get(name),
    );
    if (range.length === 2 && range.every(Number.isFinite))
      Object.assign(layout[name], { range, autorange: false });
  }
  data.push(...data.flatMap((trace) => cutMarks(trace, layout.yaxis)));
  const size = { width: state.width, height: node.clientHeight };
  const traces = data.map((trace) => ({ ...trace, hoverinfo: trace.customdata ? "none" : "skip" }));
  Plotly.react(node, traces, { ...commonLayout(), ...layout, ...size }, plotlyConfig());
  if (!first) return;
  node.on("plotly_hover", ({ points, event }) => showTooltip(points[0].customdata, event));
  node.on("plotly_unhover", () => isTouch() || hideTooltip());
  node.on("plotly_click", ({ points, event }) => pickPoint(points[0].customdata, event));
  node.on("plotly_relayout", (changed) => keepZoom(node, changed));
  node.on("plotly_doubleclick", () => setTimeout(zoomOut, 0, node));
}

// A zoom holds an axis's ends in the values' own unit, since the axis's may change.
const zoomKey = (label, axis) => `zoom.${label}.${axis}`;

function keepZoom(node, changed) {
  const { label, factors } = charts.get(node);
  const keys = Object.keys(changed).filter((key) => key.includes("axis") && key.includes(".range"));
  for (const name of keys.map((key) => key.split(".")[0])) {
    const { range, type } = node.layout[name];
    const ends = range.map((end) => (type === "log" ? 10 ** end : end * factors.get(name)));
    choose(zoomKey(label, name), ends.map((end) => trimmed(end, 7)).join("_"), node);
  }
  // Other intervals are cut off now. Plotly is still in the middle of its own drawing.
  if (keys.length) setTimeout(() => charts.has(node) && redrawCharts([node]));
}

function zoomOut(node) {
  if (!charts.has(node)) return;
  const { label, factors } = charts.get(node);
  for (const name of factors.keys()) choose(zoomKey(label, name), null, node);
  redrawCharts([node]);
}

function redrawCharts(nodes = charts.keys()) {
  for (const node of nodes) {
    charts.get(node).stale = true;
    drawChart(node);
  }
}

function freeRemovedCharts() {
  for (const node of charts.keys()) {
    if (node.isConnected) continue;
    nearScreen.unobserve(node);
    resized.unobserve(node);
    charts.delete(node);
    setTimeout(Plotly.purge, 0, node); // Plotly may still be finishing the drawing.
  }
}

function commonLayout() {
  const font = { family: getComputedStyle(document.body).fontFamily, size: 12, color: color("muted") };
  return {
    font,
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    margin: { l: 56, r: 16, t: 20, b: 44 },
    showlegend: false,
    hovermode: "closest",
    // On a touch screen, a drag has to scroll the page.
    dragmode: isTouch() ? false : "zoom",
    modebar: { bgcolor: "rgba(0,0,0,0)", color: color("muted"), activecolor: color("text") },
  };
}

/**
 * A chart with a legend of real buttons, which wrap, take the keyboard and hold only text.
 * A series is {name, tone, glyph}; `figure` gets them with the points of hidden ones taken out.
 */
function seriesChart({ key, label, height, series }, figure) {
  const isHidden = (name) => Boolean(chosen(`hide.${key}.${name}`));
  const shown = () => series.map((one) => (isHidden(one.name) ? { ...one, points: [] } : one));
  const node = chart(label, height, (width) => figure(shown(), width));
  const toggle = (name) => (event) => {
    choose(`hide.${key}.${name}`, !isHidden(name) && 1, node);
    event.currentTarget.setAttribute("aria-pressed", !isHidden(name));
    redrawCharts([node]);
  };
  const keys = series.map(({ name, tone, glyph }) =>
    el(
      "button",
      { type: "button", "aria-pressed": !isHidden(name), onclick: toggle(name) },
      el("span", { "aria-hidden": "true", style: { color: `var(--${tone})` } }, glyph),
      name,
    ),
  );
  return [node, series.some(({ name }) => name) && el("div.legend", {}, keys)];
}
