// The table of one run's results, and the selected one's detail under it.

const hostBadge = (result) =>
  result.device === "cpu" && badge("host", "plain", "Timed by the host's clock, not on a GPU");
const timeTitle = (results) =>
  results.every((r) => r.time_secs?.median != null && !r.is_mean) ? "Median time" : "Time";
const warningsOf = (result) => result.warnings ?? [];

/** The farther end of an interval, in the terminal's words. */
function intervalColumn(title, figureOf, intervalOf, show) {
  function value(r) {
    const [figure, ends] = [figureOf(r), intervalOf(r)];
    return ends && figure ? Math.max(figure - ends[0], ends[1] - figure) / figure : null;
  }
  return { title, value, show };
}

function ceilingCell({ ceiling }) {
  if (!ceiling) return null;
  const title = `Of the ${ceiling[ceiling.bound]?.source ?? ""} ${ceiling.bound} ceiling`;
  return el(
    "span.ceiling",
    { title },
    percent(ceiling.percent),
    meter(ceiling.percent),
    el("small", {}, ceiling.bound),
  );
}

/** The figures that earned the column stand out in it. */
function costColumn([key, title, format]) {
  const show = (r) => (r.telling_costs?.includes(key) ? el("strong", {}, format(r[key])) : format(r[key]));
  return { title, value: (r) => r[key], show };
}

function recordedColumns(results) {
  const names = new Set(results.flatMap((r) => (r.recorded ?? []).map(([name]) => name)));
  return [...names].map((title) => {
    const value = (r) => r.recorded?.find(([name]) => name === title)?.[1];
    return { title, key: `recorded.${title}`, value, show: (r) => ownFigure(value(r)) };
  });
}

function resultColumns(run) {
  const { results } = run;
  const usual = methodsOf(run)[0]?.results[0].method_words ?? [];
  const unusual = (r) => (r.device === "cpu" ? [] : r.method_words.filter((word) => !usual.includes(word)));
  const ifSeveral = (key) => {
    const several = new Set(results.map((r) => r[key]).filter(Boolean)).size > 1;
    return (r) => (several ? r[key] : null);
  };
  const hosted = results.some((r) => r.device === "cpu");
  const rate = (title, value, unit) => figureColumn(title, value, (n) => quantity(n, unit));
  const loopDiffers = results.some((r) => r.remarks?.loop_secs);
  const loopSpeedup = (r) => (loopDiffers ? r.loop_speedup : null);
  return [
    {
      title: "Specialization",
      text: true,
      value: (r) => r.name,
      show: (r) => [
        r.name,
        hostBadge(r),
        standingBadge(r),
        unusual(r).map((word) => badge(word)),
        warningsOf(r).map((w) => badge(w.code, "warn", w.message)),
      ],
    },
    {
      title: timeTitle(results),
      key: "time",
      ranks: true,
      value: (r) => r.seconds,
      show: (r) => [el("strong", {}, time(r.seconds)), r.is_mean && el("small", {}, " mean")],
    },
    intervalColumn(
      "95% interval",
      (r) => r.seconds,
      (r) => r.time_secs?.ci95,
      (r) => r.plus_minus,
    ),
    figureColumn("Noise", (r) => r.table_noise_percent, percent),
    {
      title: "Bandwidth",
      ranks: true,
      value: (r) => r.bytes_per_second,
      show: (r) =>
        r.bytes_per_second != null && [
          r.counted && el("small", {}, "counted "),
          quantity(r.bytes_per_second, "B/s"),
        ],
    },
    { ...rate("Compute", (r) => r.flops_per_second, "FLOP/s"), ranks: true },
    { ...rate("Items", (r) => r.items_per_second, "item/s"), ranks: true },
    { title: "Of ceiling", ranks: true, value: (r) => r.ceiling?.percent, show: ceilingCell },
    {
      title: "Speed-up",
      ranks: true,
      value: (r) => r.speedup,
      show: (r) => (r.baseline === r.name ? el("small", {}, "baseline") : times(r.speedup)),
    },
    intervalColumn(
      "Its interval",
      (r) => r.speedup,
      (r) => r.speedup_ci95,
      (r) => r.speedup_plus_minus,
    ),
    figureColumn("Loop speed-up", loopSpeedup, times),
    ...COSTS.filter(([key]) => results.some((r) => r.telling_costs?.includes(key))).map(costColumn),
    rate("Energy", (r) => r.energy?.joules_per_call, "J"),
    figureColumn("L2 hit rate", (r) => r.counters?.l2_hit_percent, percent),
    figureColumn("Relative error", (r) => r.relative_error, errorText),
    figureColumn("Largest error", (r) => (r.relative_error == null ? r.reference_error : null), errorText),
    { title: "Narrower output", text: true, value: (r) => r.output_dtype },
    ...recordedColumns(results),
    { title: "GPU", text: true, value: ifSeveral("gpu_label") },
    { title: "Host", text: true, value: hosted ? ifSeveral("host_name") : () => null },
  ];
}

function resultsSection(view) {
  const { run, results } = view;
  view.showCase = null;
  if (!run.results.length) return note("This run has no results.");
  if (!results.length) return null;
  const detail = el("div", { id: "detail", tabindex: -1 });
  const selected = () =>
    results.find((r) => r.name === view.address.case) ??
    results.find((r) => r.standing === "best") ??
    (run.judged && results.find((r) => r.candidate === fastestOf(run.judged)?.name)) ??
    results[0];
  function onSelect({ name }, byKey) {
    view.go({ case: name }, { replace: byKey });
    if (!byKey) bringIntoSight(detail);
  }
  const box = table({
    label: "Results",
    columns: resultColumns(run),
    rows: results,
    all: run.results,
    ...view.sorting("sort"),
    onSelect,
  });
  view.showCase = () => {
    box.mark(selected());
    fill(detail, missingCase(view), detailCard(selected(), view));
  };
  return [
    el(
      "p.note.screen",
      {},
      "Select a row to see its samples, batches and kernels below, or a heading to sort.",
    ),
    box,
    detail,
  ];
}

/** Says so if the address names a case that this run did not measure. */
function missingCase({ run, address }) {
  const named = ({ name }) => name === address.case;
  if (!address.case || run.results.some(named)) return null;
  const fate = run.failures.some(named) ? "failed" : run.skipped.some(named) ? "was skipped" : "is not";
  return notice("warn", `“${address.case}” ${fate} in ${run.label}, so another result is shown.`);
}

/** Scrolls no further than it takes to see the top of `node`; on a phone, all the way to it. */
function bringIntoSight(node) {
  const { top } = node.getBoundingClientRect();
  if (innerWidth <= 640) visit(node.id);
  else if (top > innerHeight - 120) scrollBy(0, top - 0.6 * innerHeight);
}
