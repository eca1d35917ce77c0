// One result's distribution: a histogram of its samples, or a box where a file has only quartiles.

function distributionPanel(result) {
  const { histogram, time_secs: t = {} } = result;
  if (histogram) {
    const label = `Histogram of the times of ${result.name}`;
    return panel(
      "Distribution",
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

function histogramFigure({ histogram: { start, width, counts }, time_secs: t = {}, averaged }) {
  const edges = [...counts.keys(), counts.length].map((i) => start + i * width);
  const x = unitAxis("Time per call", edges, "s", { showgrid: false, nticks: 7 });
  // Room beside a handful of bins, which would otherwise fill the chart as slabs.
  const room = width * Math.max(0.5, (12 - counts.length) / 2);
  x.axis.range = [x.at(Math.max(edges[0] - room, -width)), x.at(edges.at(-1) + room)];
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
  const layout = { xaxis: x.axis, yaxis, shapes: [], annotations: [] };
  if (t.q1 != null && t.q3 != null) layout.shapes.push(stripe("x", x.at(t.q1), x.at(t.q3), "accent"));
  if (t.median != null) {
    layout.shapes.push(rule("x", x.at(t.median), "text"));
    layout.annotations.push(topLabel(x.at(t.median), averaged ? "average" : "median"));
  }
  return { data: [bars], layout };
}

function histogramNote({ histogram: { counts, below, above }, time_secs: t = {}, correction, method }) {
  const total = counts.reduce((sum, n) => sum + n, below + above);
  return note(
    plural(total, "sample"),
    method?.launches_per_sample > 1 && `, each the mean of ${count(method.launches_per_sample)} launches`,
    correction && ", after the correction",
    t.q1 == null ? ". " : ". The middle half is shaded. ",
    below > 0 && `Off the left edge: ${count(below)}${t.min == null ? "" : `, down to ${time(t.min)}`}. `,
    above > 0 && `Off the right edge: ${count(above)}${t.max == null ? "" : `, up to ${time(t.max)}`}.`,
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
