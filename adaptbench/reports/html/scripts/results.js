// The table of one run's results, and the selected one's detail under it.

const hostBadge = (result) =>
  result.device === "cpu" && badge("host", "plain", "Timed by the host's clock, not on a GPU");
const timeTitle = (results) => (results.every((r) => r.time_secs?.median != null) ? "Median time" : "Time");
const warningsOf = (result) => result.warnings ?? [];

/** The farther end of an interval as a share of its figure, as in the terminal. */
function intervalColumn(title, figureOf, intervalOf) {
  function value(r) {
    const [figure, ends] = [figureOf(r), intervalOf(r)];
    return ends && figure ? (Math.max(figure - ends[0], ends[1] - figure) / figure) * 100 : null;
  }
  return { title, value, show: (r) => percent(value(r)) };
}

function ceilingCell({ ceiling }) {
  if (!ceiling) return null;
  const meter = el("span.meter", {}, el("span", { style: { width: `${Math.min(100, ceiling.percent)}%` } }));
  const title = `Of the ${ceiling[ceiling.bound]?.source ?? ""} ${ceiling.bound} ceiling`;
  return el("span.ceiling", { title }, percent(ceiling.percent), meter, el("small", {}, ceiling.bound));
}

/** The figures that earned the column stand out in it. */
function costColumn([key, title, format]) {
  const show = (r) => (r.telling_costs?.includes(key) ? el("strong", {}, format(r[key])) : format(r[key]));
  return { title, value: (r) => r[key], show };
}

function resultColumns(results) {
  const rate = (title, value, unit) => ({ title, value, show: (r) => quantity(value(r), unit) });
  const loopDiffers = results.some((r) => r.remarks?.loop_secs);
  const loopSpeedup = (r) => (loopDiffers ? r.loop_speedup : null);
  const severalGpus = new Set(results.map((r) => r.gpu_label).filter(Boolean)).size > 1;
  return [
    {
      title: "Specialization",
      text: true,
      value: (r) => r.name,
      show: (r) => [r.name, hostBadge(r), warningsOf(r).map((w) => badge(w.code, "warn", w.message))],
    },
    { title: "GPU", text: true, value: (r) => (severalGpus ? r.gpu_label : null) },
    {
      title: timeTitle(results),
      value: (r) => r.seconds,
      show: (r) => [el("strong", {}, time(r.seconds)), r.is_mean && el("small", {}, " mean")],
    },
    intervalColumn("± 95%", (r) => r.seconds, (r) => r.time_secs?.ci95),
    { title: "Noise", value: (r) => r.noise_percent, show: (r) => percent(r.noise_percent) },
    rate("Bandwidth", (r) => r.bytes_per_second, "B/s"),
    rate("Compute", (r) => r.flops_per_second, "FLOP/s"),
    rate("Items", (r) => r.items_per_second, "item/s"),
    { title: "Of ceiling", value: (r) => r.ceiling?.percent, show: ceilingCell },
    {
      title: "Speed-up",
      value: (r) => r.speedup,
      show: (r) => (r.baseline === r.name ? el("small", {}, "baseline") : times(r.speedup)),
    },
    intervalColumn("Its ± 95%", (r) => r.speedup, (r) => r.speedup_ci95),
    { title: "Loop speed-up", value: loopSpeedup, show: (r) => times(loopSpeedup(r)) },
    ...COSTS.filter(([key]) => results.some((r) => r.telling_costs?.includes(key))).map(costColumn),
    rate("Energy", (r) => r.energy?.joules_per_call, "J"),
  ];
}

function resultsSection(view) {
  const { run, results } = view;
  if (!results.length)
    return note(run.results.length ? "No result matches the filter." : "This run has no results.");
  const detail = el("div", { id: "detail" });
  function show(result) {
    view.selectedName = result.name;
    fill(detail, detailCard(result));
  }
  const selected = results.find((r) => r.name === view.selectedName) ?? results[0];
  const box = table({
    label: "Results",
    columns: resultColumns(run.results),
    rows: results,
    all: run.results,
    order: view.orders.results,
    selected,
    onSelect: show,
  });
  view.reveal = (result) => {
    box.selectRow(result);
    detail.scrollIntoView({ block: "start" });
  };
  fill(detail, detailCard(selected));
  const hint = note(
    `${plural(results.length, "result")}. Select a row to see its samples and batches below, or a heading to sort.`,
  );
  return [hint, box, detail];
}
