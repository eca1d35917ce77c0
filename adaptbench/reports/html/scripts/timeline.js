// One result's batches in the order they ran, above the card's temperature, clock and power.

// `span` is the least height of a strip, so that a wobble in the last digit does not look like an event.
const SENSORS = [
  { key: "temp_celsius", name: "temperature", unit: "°C", tone: "series-1", span: 6 },
  { key: "sm_clock_mhz", name: "SM clock", unit: "MHz", tone: "series-2", span: 100 },
  { key: "power_watts", name: "power", unit: "W", tone: "series-3", span: 50 },
];

function timelinePanel(result) {
  const { timeline } = result;
  if (!timeline) return null;
  const shown = timeline.time_secs.length;
  const which = timeline.is_thinned
    ? "the quickest and slowest of each stretch among them"
    : "which are those that the file keeps";
  return panel(
    "Batches over time",
    chart(`Time of each batch of ${result.name}`, 320, () => timelineFigure(result)),
    note(
      shown < timeline.batches
        ? `${count(shown)} of ${count(timeline.batches)} batches, ${which}.`
        : `${plural(shown, "batch", "batches")}, each as its mean.`,
      result.pooled && " The rounds are laid end to end.",
      result.time_secs?.median != null && ` The dotted line is the ${TIME_LABEL}.`,
      timeline.window > 0 && ` The stopping window is the last ${count(timeline.window)}`,
      timeline.window > 0 &&
        (result.noise_percent == null ? "." : `, with ${percent(result.noise_percent)} noise.`),
    ),
  );
}

function timelineFigure({ timeline, time_secs: t = {}, telemetry }) {
  const sensors = SENSORS.filter(({ key }) => timeline[key]);
  const strip = 0.18;
  const x = timeline.at_secs
    ? unitAxis("Elapsed", timeline.at_secs, "s")
    : { axis: axis("Batch"), at: (n) => n };
  const y = unitAxis("Time", timeline.time_secs, "s", { domain: [strip * sensors.length, 1], nticks: 5 });
  fitRange(y, [...timeline.time_secs, t.median ?? timeline.time_secs[0]], 0.01);
  const positions = (timeline.at_secs ?? timeline.numbers).map((value) => x.at(value));
  const customdata = timeline.time_secs.map((secs, i) => ({
    lines: [
      `Batch ${count(timeline.numbers?.[i] ?? i + 1)}: ${time(secs)}`,
      ...sensors.map(
        ({ key, name, unit }) => timeline[key][i] != null && `${name} ${timeline[key][i]} ${unit}`,
      ),
    ],
  }));
  const line = (values, tone, yaxis, dots) => ({
    x: positions,
    y: values,
    yaxis,
    mode: dots || positions.length === 1 ? "lines+markers" : "lines",
    line: { color: color(tone), width: 1.5 },
    marker: { size: 5 },
    customdata,
  });
  const data = [
    line(
      timeline.time_secs.map((secs) => y.at(secs)),
      "accent",
      "y",
      positions.length <= 60,
    ),
  ];
  const layout = {
    xaxis: { ...x.axis, anchor: "free", position: 0, nticks: 7 },
    yaxis: y.axis,
    shapes: [],
    annotations: [],
  };

  sensors.forEach(({ key, unit, tone, span }, i) => {
    const bottom = strip * (sensors.length - 1 - i);
    const [low, high] = extent(timeline[key].filter((value) => value != null));
    const pad = Math.max((span - (high - low)) / 2, (high - low) * 0.15);
    const tickvals = high - low > span / 2 ? [low, high] : [Math.round((low + high) / 2)];
    const range = [low - pad, high + pad];
    data.push(line(timeline[key], tone, `y${i + 2}`, false));
    layout[`yaxis${i + 2}`] = axis("", {
      domain: [bottom, bottom + strip - 0.05],
      range,
      tickvals,
      ticktext: tickvals.map((value) => `${value} ${unit}`),
    });
    const band = key === "temp_celsius" && telemetry?.band_celsius;
    if (band && !band.learned)
      layout.shapes.push(stripe(`y${i + 2}`, band.min ?? range[0], band.max ?? range[1], tone));
  });

  if (t.median != null) layout.shapes.push(rule("y", y.at(t.median), "muted", "dot"));
  if (timeline.window > 0) {
    layout.shapes.push(stripe("x", positions[timeline.window_start], positions.at(-1), "accent", 0.1));
    layout.annotations.push(topLabel(positions.at(-1), "stopping window", "right"));
  }
  return { data, layout };
}
