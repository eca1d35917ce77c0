// Three runs or more: each specialization's time by commit, with the steps marked.

function historySection(view) {
  const { history, runs } = view.report;
  if (!history) return null;
  const series = history.series.filter(view.matches);
  if (history.series.length && !series.length) return null;
  const stepped = series.filter(({ steps }) => steps.length).length;
  return [
    el(
      "p.lead",
      {},
      `${plural(runs.length, "run")}, ${history.by_date ? "oldest first" : "in the order given"}. `,
      "A step is a verdict of faster or slower against the comparable run before. The worst come first. ",
      series.some(({ ci95 }) => ci95.some(Boolean)) && `${INTERVALS_NOTE} `,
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
    cardGrid("history", series, (one) => historyCard(one, view), 6),
  ];
}

function historyCard(series, view) {
  const { runs } = view.report;
  const label = `Time of ${series.name} by commit, with ${plural(series.steps.length, "step")}`;
  const steps = series.steps.map(({ run, verdict, ratio, changes }) =>
    el(
      "div.note",
      {},
      badge([verdict, " ", change(ratio)], verdictTone(verdict)),
      " at ",
      runs[run].results ? link(() => view.reveal(series.name, runs[run]), runs[run].tick) : runs[run].tick,
      changes && [`: ${changes.phrases.join("; ")}`, wholeList(changes.all)],
    ),
  );
  return card(
    [series.name, hostBadge(series)],
    null,
    chart(label, 220, (width) => historyFigure(series, view, width)),
    steps.length > 3 ? fold(label, isPrinting(), plural(steps.length, "step"), steps) : steps,
  );
}

function historyFigure({ name, seconds, ci95, steps, unjoined = [] }, view, width) {
  const { runs } = view.report;
  const present = [...seconds.keys()].filter((run) => seconds[run] != null);
  const values = present.map((run) => seconds[run]);
  const reach = withIntervals(
    values,
    present.map((run) => ci95[run]),
  );
  const y = unitAxis("Time", reach, "s", { log: isWide(values), nticks: 5 });
  function about(run) {
    const { tick, label, date, results } = runs[run];
    const step = steps.find((step) => step.run === run);
    const verdict = step ? [`${step.verdict} ${change(step.ratio) ?? ""}`, ...changesOf(step)] : [];
    return {
      lines: [
        tick,
        label,
        date,
        time(seconds[run]),
        intervalLine(ci95[run], time),
        ...verdict,
        !results && "The page holds no more of this run.",
      ],
      open: results && (() => view.reveal(name, runs[run])),
    };
  }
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
      customdata: part.map(about),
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
    customdata: steps.map((step) => about(step.run)),
  };
  fitRange(y, reach, 0.05);
  const stride = Math.ceil(runs.length / Math.max(2, width / 40));
  const tickvals = [...runs.keys()].filter((run) => (runs.length - 1 - run) % stride === 0);
  const ticks = shortenedApart(
    tickvals.map((run) => runs[run].tick),
    15,
  );
  const longest = extent(ticks.map((tick) => tick.length))[1];
  const layout = {
    xaxis: axis("", {
      tickvals,
      ticktext: ticks.map(inert),
      tickangle: (width - 80) / tickvals.length < 8 * longest ? -35 : 0,
      ticklabeloverflow: "allow",
      showgrid: false,
      range: [-0.4, runs.length - 0.6],
    }),
    yaxis: y.axis,
    shapes: steps.map((step) => rule("x", step.run, verdictTone(step.verdict), "dot")),
    annotations: steps.length <= 4 ? steps.map((step) => topLabel(step.run, change(step.ratio) ?? "")) : [],
    margin: { l: 56, r: 16, t: 20, b: 28 },
  };
  return { data: [...lines, marks], layout };
}
