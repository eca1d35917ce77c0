// One chart for each numeric axis of each benchmark, with a line for each combination of its other axes.

const METRICS = [
  { title: "Time", unit: "s", value: (r) => r.seconds, interval: (r) => r.time_secs?.ci95, log: true },
  { title: "Bandwidth", unit: "B/s", value: (r) => r.bytes_per_second, limit: "memory" },
  { title: "Compute", unit: "FLOP/s", value: (r) => r.flops_per_second, limit: "compute" },
  { title: "Items", unit: "item/s", value: (r) => r.items_per_second },
  { title: "Speed-up", unit: "×", value: (r) => r.speedup, interval: (r) => r.speedup_ci95 },
  { title: "Energy", unit: "J", value: (r) => r.energy?.joules_per_call, log: true },
];

function scalingSection(view) {
  const shown = new Set(view.results);
  const sweeps = view.run.sweeps
    .map((sweep) => ({ ...sweep, series: sweep.series.map(lineOf).filter(({ points }) => points.length) }))
    .filter(({ series }) => new Set(series.flatMap(({ points }) => points.map(({ x }) => x))).size > 1);
  function lineOf({ label, x, results }, place) {
    const points = results.map((position, i) => ({ x: x[i], result: view.run.results[position] }));
    return { name: label, ...seriesStyle(place), points: points.filter(({ result }) => shown.has(result)) };
  }
  const grid = cardGrid("scaling", sweeps, (sweep) => scalingCard(sweep, view));
  const about = [
    view.run.searches.length > 0 && "The best configuration of each shape. ",
    view.results.some((result) => result.time_secs?.ci95) && INTERVALS_NOTE,
  ];
  return grid && [about.some(Boolean) && note(about), grid];
}

function scalingCard(sweep, view) {
  const key = `${sweep.benchmark} over ${sweep.axis}`;
  const results = sweep.series.flatMap(({ points }) => points.map(({ result }) => result));
  const metrics = METRICS.filter((metric) => results.some((result) => metric.value(result) != null));
  const holder = el("div");
  let metric = metrics.find(({ title }) => title === chosen(`quantity.${key}`)) ?? metrics[0];
  let series;
  function draw() {
    const options = { key, label: `${metric.title} of ${key}`, height: 280, series };
    fill(
      holder,
      seriesChart(options, (lines, width) => scalingFigure(sweep, lines, metric, view, width)),
    );
  }
  const buttons = pager(
    { key, items: sweep.series, size: SERIES_COLORS, noun: "lines", printed: 0 },
    (page) => {
      series = page;
      draw();
    },
  );
  const choice = chooser(
    "Quantity",
    metrics.map(({ title }) => title),
    metrics.indexOf(metric),
    (position) => {
      metric = metrics[position];
      choose(`quantity.${key}`, position > 0 && metric.title, holder);
      draw();
    },
  );
  const title = [sweep.benchmark, el("span.quiet", {}, " over "), sweep.axis, hostBadge(results[0])];
  const along = sweep.along.length > 0 && note(`Also changing along each line: ${sweep.along.join(", ")}.`);
  return card(title, metrics.length > 1 && choice, holder, buttons, along);
}

function scalingFigure(sweep, series, metric, view, width) {
  const lines = series.map(({ points }) => points.filter(({ result }) => metric.value(result) != null));
  const results = lines.flat().map(({ result }) => result);
  const values = results.map(metric.value);
  const log = metric.log && isWide(values);
  const reach = withIntervals(
    values,
    results.map((result) => metric.interval?.(result)),
  );
  const y = unitAxis(metric.title, log ? reach : values, metric.unit, { log, rangemode: "tozero" });
  if (log) fitRange(y, reach, 0);
  else if (metric.interval && values.length) y.axis.range = [0, 1.06 * y.at(extent(reach)[1]) || 1];
  const write = (value) => (metric.unit === "×" ? times(value) : quantity(value, metric.unit));
  const data = lines.map((points, i) => {
    const heights = points.map(({ result }) => y.at(metric.value(result)));
    const intervals = points.map(({ result }) => metric.interval?.(result)?.map((end) => y.at(end)));
    return {
      x: points.map(({ x }) => x),
      y: heights,
      error_y: errorBars(heights, intervals, series[i].tone),
      mode: "lines+markers",
      line: { width: 1.8 },
      marker: { color: color(series[i].tone), symbol: series[i].symbol, size: 7 },
      customdata: points.map(({ result }) => ({
        lines: [result.name, write(metric.value(result)), intervalLine(metric.interval?.(result), write)],
        open: () => view.reveal(result.name),
      })),
    };
  });
  const layout = { xaxis: sweepAxis(sweep.axis, sweep.series, width), yaxis: y.axis };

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
