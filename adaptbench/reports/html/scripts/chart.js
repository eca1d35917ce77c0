// The only file that calls Plotly. A chart is drawn when it nears the screen, and freed once it has left the page.

/** Plotly reads a subset of HTML in every label, so each string from a result file goes through this. */
const inert = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** Hover text from plain lines, the first in bold. Long lines are cut into pieces that fit a phone. */
function hover(title, ...lines) {
  const wrapped = (line) =>
    (line.match(/.{1,44}(?:\s|$)|.{1,44}/gsu) ?? []).slice(0, 8).map(inert).join("<br>");
  return [`<b>${wrapped(title)}</b>`, ...lines.filter(Boolean).map(wrapped)].join("<br>");
}

// The buttons are listed because Plotly's own choice has one that uploads the chart.
const PLOTLY_CONFIG = {
  displaylogo: false,
  modeBarButtons: [["resetScale2d"]],
  showSendToCloud: false,
  showTips: false,
  typesetMath: false,
};

const charts = new Map(); // element → {figure, onPick, near, stale}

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

/** A chart's element. `figure(width)` returns Plotly's {data, layout}; `onPick` gets a clicked point's customdata. */
function chart(label, height, figure, onPick = null) {
  const node = el("div.chart", { role: "img", "aria-label": label, style: { height: `${height}px` } });
  charts.set(node, { figure, onPick, near: false, stale: true });
  nearScreen.observe(node);
  resized.observe(node);
  queueMicrotask(freeRemovedCharts);
  return node;
}

function drawChart(node) {
  const state = charts.get(node);
  if (!state?.near || !state.stale || !node.clientWidth) return;
  const first = state.width === undefined;
  Object.assign(state, { stale: false, width: node.clientWidth });
  const { data, layout } = state.figure(state.width);
  const size = { width: state.width, height: node.clientHeight };
  Plotly.react(node, data, { ...commonLayout(), ...layout, ...size }, { ...PLOTLY_CONFIG });
  if (first && state.onPick) {
    node.on(
      "plotly_click",
      ({ points }) => points[0].customdata != null && state.onPick(points[0].customdata),
    );
  }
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
    Plotly.purge(node);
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
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    hoverlabel: {
      bgcolor: color("card"),
      bordercolor: color("muted"),
      align: "left",
      font: { ...font, color: color("text") },
    },
    modebar: { bgcolor: "rgba(0,0,0,0)", color: color("muted"), activecolor: color("text") },
  };
}

/** A chart of series with a legend of real buttons, which wrap, take the keyboard and hold only text. */
function seriesChart(label, height, names, figure, onPick) {
  const hidden = new Set();
  const node = chart(label, height, (width) => figure((position) => !hidden.has(position), width), onPick);
  const toggle = (position) => (event) => {
    if (!hidden.delete(position)) hidden.add(position);
    event.currentTarget.setAttribute("aria-pressed", !hidden.has(position));
    redrawCharts([node]);
  };
  const keys = names.map((name, position) =>
    el(
      "button",
      { type: "button", "aria-pressed": "true", title: name, onclick: toggle(position) },
      el(
        "span",
        { "aria-hidden": "true", style: { color: `var(--${seriesTone(position)})` } },
        GLYPHS[position % SERIES_COLORS],
      ),
      name,
    ),
  );
  return [node, names.some(Boolean) && el("div.legend", {}, keys)];
}

const seriesMarker = (position, size = 7) => ({
  color: color(seriesTone(position)),
  symbol: SYMBOLS[position % SERIES_COLORS],
  size,
});

/** Error bars from each point's [low, high], or nothing for a point that has none. */
function errorBars(values, intervals, tone) {
  return {
    array: values.map((value, i) => (intervals[i] ? intervals[i][1] - value : 0)),
    arrayminus: values.map((value, i) => (intervals[i] ? value - intervals[i][0] : 0)),
    color: color(tone),
    thickness: 1.2,
    width: 0,
  };
}
