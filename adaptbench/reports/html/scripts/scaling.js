// One chart for each numeric axis of each benchmark, with a line for each combination of its other axes.

const METRICS = [
  { title: "Time", unit: "s", value: (r) => r.seconds, interval: (r) => r.time_secs?.ci95, log: true },
  { title: "Bandwidth", unit: "B/s", value: (r) => r.bytes_per_second, limit: "memory" },
  { title: "Compute", unit: "FLOP/s", value: (r) => r.flops_per_second, limit: "compute" },
  { title: "Items", unit: "item/s", value: (r) => r.items_per_second },
  { title: "Speed-up", unit: "×", value: (r) => r.speedup },
  { title: "Energy", unit: "J", value: (r) => r.energy?.joules_per_call, log: true },
];

function scalingSection(view) {
  const kept = new Set(view.results);
  const sweeps = view.run.sweeps
    .map((sweep) => ({ ...sweep, series: sweep.series.map(pointsOf).filter(({ points }) => points.length) }))
    .filter(({ series }) => new Set(series.flatMap(({ points }) => points.map(({ x }) => x))).size > 1);
  function pointsOf({ label, x, results }) {
    const points = results.map((position, i) => ({ x: x[i], position, result: view.run.results[position] }));
    return { label, points: points.filter(({ result }) => kept.has(result)) };
  }
  return cardGrid(sweeps, (sweep) =>
    scalingCard(sweep, (position) => view.reveal(view.run.results[position])),
  );
}

function scalingCard(sweep, onPick) {
  const results = sweep.series.flatMap(({ points }) => points.map(({ result }) => result));
  const metrics = METRICS.filter((metric) => results.some((result) => metric.value(result) != null));
  const holder = el("div");
  let metric = metrics[0];
  let page;
  function draw() {
    const label = `${metric.title} of ${sweep.benchmark} over ${sweep.axis}`;
    const figure = (isShown, width) => scalingFigure(sweep, page, metric, isShown, width);
    fill(
      holder,
      seriesChart(
        label,
        280,
        page.map((series) => series.label),
        figure,
        onPick,
      ),
    );
  }
  const buttons = pager(sweep.series, SERIES_COLORS, "lines", (series) => {
    page = series;
    draw();
  });
  const choice = chooser(
    "Quantity",
    metrics.map(({ title }) => title),
    0,
    (position) => {
      metric = metrics[position];
      draw();
    },
  );
  const title = [sweep.benchmark, el("span.quiet", {}, " over "), sweep.axis, hostBadge(results[0])];
  return card(title, metrics.length > 1 && choice, holder, buttons);
}

function scalingFigure(sweep, series, metric, isShown, width) {
  const lines = series.map(({ points }, i) =>
    points.filter(({ result }) => isShown(i) && metric.value(result) != null),
  );
  const results = lines.flat().map(({ result }) => result);
  const values = results.map(metric.value);
  const log = metric.log && isWide(values);
  const y = unitAxis(metric.title, values, metric.unit, { log, rangemode: "tozero" });
  const write = (value) => (metric.unit === "×" ? times(value) : quantity(value, metric.unit));
  const data = lines.map((points, i) => {
    const heights = points.map(({ result }) => y.at(metric.value(result)));
    const intervals = points.map(({ result }) => metric.interval?.(result)?.map((end) => y.at(end)));
    return {
      x: points.map(({ x }) => x),
      y: heights,
      error_y: errorBars(heights, intervals, seriesTone(i)),
      mode: "lines+markers",
      line: { width: 1.8 },
      marker: seriesMarker(i),
      hovertext: points.map(({ result }) => hover(result.name, write(metric.value(result)))),
      hoverinfo: "text",
      customdata: points.map(({ position }) => position),
    };
  });
  const layout = { xaxis: sweepAxis(sweep.axis, series, width), yaxis: y.axis };

  const limits = results.map((result) => result.ceiling?.[metric.limit]).filter(Boolean);
  if (new Set(limits.map((limit) => limit.per_second)).size === 1) {
    const height = y.at(limits[0].per_second);
    layout.shapes = [rule("y", height, "muted", "dash")];
    layout.annotations = [
      { ...topLabel(0, `${limits[0].source} ceiling`, "left"), xref: "paper", y: height, yref: "y" },
    ];
  }
  return { data, layout };
}

/** Ticks at the values that were measured, as many as fit. */
function sweepAxis(name, series, width) {
  const values = [...new Set(series.flatMap(({ points }) => points.map(({ x }) => x)))].sort((a, b) => a - b);
  // Logarithmic where the middle value is nearer the geometric mean of the ends than their plain mean.
  const [low, middle, high] = [values[0], values[(values.length - 1) >> 1], values.at(-1)];
  const log =
    isWide(values, 4) && Math.abs(middle - Math.sqrt(low * high)) < Math.abs(middle - (low + high) / 2);
  const place = log ? Math.log : (value) => value;
  const gap = ((place(high) - place(low)) * 60) / Math.max(120, width - 90);
  const tickvals = [low];
  for (const value of values.slice(1)) if (place(value) - place(tickvals.at(-1)) >= gap) tickvals.push(value);
  return axis(name, {
    type: log ? "log" : "linear",
    tickvals,
    ticktext: tickvals.map(compact),
    tickangle: 0,
  });
}
