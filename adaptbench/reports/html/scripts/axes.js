// Plotly axes whose ticks carry the same units as the tables, and the shapes drawn against them.

function axis(title, more = {}) {
  return {
    title: title ? { text: inert(shortened(title, 48)), standoff: 8, font: { size: 12 } } : {},
    type: "linear",
    automargin: true,
    exponentformat: "none",
    gridcolor: color("grid"),
    ticklabelstandoff: 4,
    zeroline: false,
    ...more,
  };
}

const extent = (values) =>
  values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);

/** Whether values span enough for a logarithmic axis to read better. */
function isWide(values, ratio = 20) {
  const [low, high] = extent(values);
  return low > 0 && high / low >= ratio;
}

function logAxis(title, values, format, most = 7) {
  const [low, high] = extent(values.filter((value) => value > 0)).map(Math.log10);
  // Powers of ten alone may leave a narrow axis with one label, or none.
  const steps = (high - low) * 3 <= most ? [1, 2, 5] : high - low < 2 && most >= 3 ? [1, 3] : [1];
  const stride = Math.max(1, Math.ceil((high - low) / most));
  const tickvals = [];
  for (let power = Math.floor(low) - 1; power <= high + 1; power++) {
    if (power % stride === 0) tickvals.push(...steps.map((step) => step * 10 ** power));
  }
  return axis(title, {
    type: "log",
    tickvals,
    ticktext: tickvals.map((value) => format(value)),
    tickangle: 0,
  });
}

/** An axis for values in `unit`, and `at`, which gives a value's position on it: the value over `factor`. */
function unitAxis(title, values, unit, { log = false, most = 7, ...more } = {}) {
  if (log) {
    return {
      axis: { ...logAxis(title, values, (value) => quantity(value, unit, 3, trimmed), most), ...more },
      at: (value) => value,
    };
  }
  const [factor, name] = unit === "×" ? [1, unit] : unitFor(extent(values)[1], unit);
  return { axis: axis(`${title} (${name})`, { factor, ...more }), at: maybe((value) => value / factor) };
}

/** Fit an axis to times, showing at least ± `share` of them so that a steady line's noise does not look like change. */
function fitRange({ axis, at }, values, share) {
  const isLog = axis.type === "log";
  const [low, high] = extent(values).map((value) => (isLog ? Math.log10(value) : at(value)));
  if (isLog) return (axis.range = [low - 0.08 * (high - low), high + 0.08 * (high - low)]);
  const middle = (low + high) / 2;
  const half = Math.max(0.62 * (high - low), share * middle) || 1;
  axis.range = [Math.max(middle - half, -0.1 * half), middle + half];
}

/** A stripe across the whole chart, between two positions on the named axis ("x", "y2", …). */
function stripe(ref, from, to, tone, opacity = 0.14) {
  const [along, across] = ref[0] === "x" ? ["x", "y"] : ["y", "x"];
  return {
    type: "rect",
    layer: "below",
    [`${along}ref`]: ref,
    [`${along}0`]: from,
    [`${along}1`]: to,
    [`${across}ref`]: "paper",
    [`${across}0`]: 0,
    [`${across}1`]: 1,
    fillcolor: color(tone),
    opacity,
    line: { width: 0 },
  };
}

function rule(ref, at, tone, dash = "solid") {
  return {
    ...stripe(ref, at, at, tone, 1),
    type: "line",
    layer: "above",
    line: { color: color(tone), width: 1.2, dash },
  };
}

/** A label above the chart, at a position on its x axis. */
function topLabel(x, text, xanchor = "center") {
  return {
    x,
    xanchor,
    y: 1,
    yref: "paper",
    yanchor: "bottom",
    text: inert(text),
    showarrow: false,
    font: { size: 11 },
  };
}
