// One result's distribution: its rounds, and a histogram of its samples or a box where a file has only quartiles.

const TIME_LABEL = "reported time";

function roundsPanel(result) {
  const processes = result.repeats?.round_medians_secs;
  if (!processes?.length) return null;
  return panel(
    "Rounds",
    chart(`Time of each round of ${result.name}`, 320, () => roundsFigure(result, processes)),
    note(
      `Each point is one round's ${result.averaged ? "average" : "median"}. These decide the time`,
      result.time_secs?.ci95 ? " and its 95% interval, which is shaded." : ".",
      result.device === "cpu" && " Rounds in which the host was slowed do not count, and are not drawn.",
    ),
  );
}

function roundsFigure({ seconds, time_secs: { ci95 } = {} }, processes) {
  const rounds = processes.flatMap((own, at) =>
    own.map((secs, i) => ({ secs, process: at + 1, turn: (i + 0.5) / own.length })),
  );
  const reach = [seconds, ...(ci95 ?? []), ...rounds.map(({ secs }) => secs)];
  const x = unitAxis("Time per call", reach, "s", { showgrid: false, nticks: 6 });
  fitRange(x, reach, 0.002);
  const points = {
    x: rounds.map(({ secs }) => x.at(secs)),
    // Each process has a band, in which its rounds go down in order, so that equal ones do not hide each other.
    y: rounds.map(({ process, turn }) => process + 0.6 * (turn - 0.5)),
    mode: "markers",
    marker: { color: color("accent"), size: 9, opacity: 0.7 },
    customdata: rounds.map(({ secs, process }) => ({ lines: [time(secs), `Process ${process}`] })),
  };
  const layout = {
    xaxis: x.axis,
    yaxis: axis("Process", { range: [processes.length + 0.6, 0.4], dtick: Math.ceil(processes.length / 10) }),
    shapes: [
      rule("x", x.at(seconds), "text"),
      ...(ci95 ? [stripe("x", ...ci95.map((end) => x.at(end)), "accent")] : []),
    ],
    annotations: [topLabel(x.at(seconds), TIME_LABEL)],
  };
  return { data: [points], layout };
}

function distributionPanel(result) {
  const { histogram, time_secs: t = {} } = result;
  if (histogram) {
    const label = `Histogram of the times of ${result.name}`;
    return panel(
      "Samples",
      chart(label, 320, () => histogramFigure(result)),
      histogramNote(result),
    );
  }
  if ([t.q1, t.median, t.q3].includes(undefined)) return null;
  const label = `Quartiles and range of the times of ${result.name}`;
  return panel(
    "Distribution",
    chart(label, 150, () => boxFigure(t)),
    note("The file holds quartiles, but no samples."),
  );
}

function histogramFigure({ histogram: { start, width, counts, quantiles }, seconds }) {
  const edges = [...counts.keys(), counts.length].map((i) => start + i * width);
  const x = unitAxis("Time per call", edges, "s", { showgrid: false, nticks: 7 });
  // Room beside a handful of bins, which would otherwise fill the chart as slabs.
  const room = width * Math.max(0.5, (12 - counts.length) / 2);
  const [low, high] = extent([...edges, seconds]);
  x.axis.range = [x.at(Math.max(low - room, -width)), x.at(high + room)];
  const bars = {
    type: "bar",
    x: counts.map((_, i) => x.at(edges[i] + width / 2)),
    y: counts,
    width: x.at(width) * 0.9,
    marker: { color: color("accent") },
    customdata: counts.map((n, i) => ({
      lines: [plural(n, "sample"), interval([Math.max(0, edges[i]), edges[i + 1]], time)],
    })),
  };
  const yaxis = axis("Samples", extent(counts)[1] < 6 ? { dtick: 1 } : {});
  const shapes = [
    stripe("x", x.at(quantiles[1]), x.at(quantiles[3]), "neutral", 0.2),
    rule("x", x.at(seconds), "text"),
  ];
  const annotations = [topLabel(x.at(seconds), TIME_LABEL)];
  return { data: [bars], layout: { xaxis: x.axis, yaxis, shapes, annotations } };
}

function histogramNote({ histogram: { counts, below, above, quantiles }, correction, method, pooled }) {
  const total = counts.reduce((sum, n) => sum + n, below + above);
  const [least, , median, , most] = quantiles.map((secs) => time(secs));
  return note(
    plural(total, "sample"),
    method?.launches_per_sample > 1 && `, each the mean of ${count(method.launches_per_sample)} launches`,
    correction && ", after the correction",
    `. Their middle half is shaded, and their median is ${median}. `,
    pooled && "The reported time comes from the rounds. ",
    below > 0 && `Off the left edge: ${count(below)}, down to ${least}. `,
    above > 0 && `Off the right edge: ${count(above)}, up to ${most}.`,
  );
}

function boxFigure({ q1, median, q3, min = q1, max = q3 }) {
  const x = unitAxis("Time per call", [min, max], "s");
  const [lowerfence, first, middle, third, upperfence] = [min, q1, median, q3, max].map((value) => [
    x.at(value),
  ]);
  const box = {
    type: "box",
    orientation: "h",
    y: [0],
    lowerfence,
    q1: first,
    median: middle,
    q3: third,
    upperfence,
  };
  return {
    data: [{ ...box, line: { color: color("accent") } }],
    layout: { xaxis: x.axis, yaxis: { visible: false }, margin: { l: 16, r: 16, t: 8, b: 44 } },
  };
}
