// Three runs or more: each specialization's time by commit, with the steps marked.

function historySection(view) {
  const { history, runs } = view.report;
  if (!history) return null;
  const series = history.series.filter(({ name }) => view.matchesName(name));
  const stepped = series.filter(({ steps }) => steps.length).length;
  return [
    el(
      "p.lead",
      {},
      `${plural(runs.length, "run")}, ${history.by_date ? "oldest first" : "in the order given"}. `,
      "A step is a verdict of faster or slower against the comparable run before. ",
      badge(
        stepped ? `${plural(stepped, "specialization")} with a step` : "no steps",
        stepped ? "warn" : "neutral",
      ),
    ),
    history.breaks.length > 0 &&
      notice(
        "warn",
        "Lines stop where a run is not comparable with the one before it:",
        bullets(history.breaks.map(({ run, differences }) => `${runs[run].tick}: ${differences.join("; ")}`)),
      ),
    cardGrid(series, (one) => historyCard(one, runs), 6),
  ];
}

function historyCard(series, runs) {
  const latest = series.steps.at(-1);
  const summary =
    latest && badge(`${change(latest.ratio)} at ${runs[latest.run].tick}`, verdictTone(latest.verdict));
  const label = `Time of ${series.name} by commit, with ${plural(series.steps.length, "step")}`;
  return card(
    [series.name, hostBadge(series)],
    summary,
    chart(label, 220, (width) => historyFigure(series, runs, width)),
  );
}

function historyFigure({ seconds, ci95, steps, unjoined = [] }, runs, width) {
  const present = [...seconds.keys()].filter((run) => seconds[run] != null);
  const values = present.map((run) => seconds[run]);
  const y = unitAxis("Time", values, "s", { log: isWide(values), nticks: 5 });
  const about = (run, ...more) =>
    hover(runs[run].tick, runs[run].label, runs[run].date, time(seconds[run]), ...more);
  let stretch = 0;
  const stretches = groupBy(present, (run) => (stretch += unjoined.includes(run)));
  const lines = [...stretches.values()].map((part) => {
    const heights = part.map((run) => y.at(seconds[run]));
    return {
      x: part,
      y: heights,
      error_y: errorBars(
        heights,
        part.map((run) => ci95[run]?.map((end) => y.at(end))),
        "accent",
      ),
      mode: "lines+markers",
      line: { width: 1.8 },
      marker: { color: color("accent"), size: 5 },
      hovertext: part.map((run) => about(run)),
      hoverinfo: "text",
    };
  });
  const marks = {
    name: "steps",
    x: steps.map((step) => step.run),
    y: steps.map((step) => y.at(seconds[step.run])),
    mode: "markers",
    marker: {
      size: 13,
      color: steps.map((step) => color(verdictTone(step.verdict))),
      symbol: steps.map((step) => (step.verdict === "slower" ? "triangle-up" : "triangle-down")),
    },
    hovertext: steps.map((step) => about(step.run, `${step.verdict}: ${change(step.ratio)}`)),
    hoverinfo: "text",
  };
  fitRange(y, values, 0.05);
  const stride = Math.ceil(runs.length / Math.max(2, width / 40));
  const tickvals = [...runs.keys()].filter((run) => (runs.length - 1 - run) % stride === 0);
  const longest = Math.min(15, extent(runs.map((run) => run.tick.length))[1]);
  const layout = {
    xaxis: axis("", {
      tickvals,
      ticktext: tickvals.map((run) => inert(shortened(runs[run].tick, 15))),
      tickangle: (width - 80) / tickvals.length < 8 * longest ? -35 : 0,
      ticklabeloverflow: "allow",
      showgrid: false,
      range: [-0.4, runs.length - 0.6],
    }),
    yaxis: y.axis,
    shapes: steps.map((step) => rule("x", step.run, verdictTone(step.verdict), "dot")),
    annotations: steps.length <= 4 ? steps.map((step) => topLabel(step.run, change(step.ratio))) : [],
    margin: { l: 56, r: 16, t: 20, b: 28 },
  };
  return { data: [...lines, marks], layout };
}
