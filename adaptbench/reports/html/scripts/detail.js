// Everything about one result.

function detailCard(result, view) {
  const panels = [roundsPanel(result), distributionPanel(result), timelinePanel(result)].filter(Boolean);
  const headline = el(
    "p.headline",
    {},
    el("strong", {}, time(result.seconds) ?? "No time"),
    result.seconds != null && !result.pooled && (result.is_mean ? " mean" : " median"),
    result.device === "cpu" && " by the host's clock",
    result.pooled && `, ${result.pooled}`,
    result.averaged && `; ${result.averaged}`,
  );
  return card(
    [result.name, hostBadge(result), standingBadge(result), (result.tags ?? []).map((tag) => badge(tag))],
    headline,
    origin(result, view),
    warningsOf(result).map((w) => notice("warn", badge(w.code, "warn"), " ", w.message)),
    panels.length ? el("div.panels", {}, panels) : note("This file holds no samples or batches to draw."),
    kernelsPanel(result),
    el("div.fact-grid", {}, resultFacts(result)),
  );
}

const panel = (title, ...children) => el("div.panel", {}, el("h4", {}, title), ...children);

/** The run that a result is from, and its verdict if that run is one side of the comparison. */
function origin({ name }, { run, report, reveal }) {
  const [base, next] = report.runs.slice(-2);
  const row = (run === base || run === next) && report.comparison?.rows.find((row) => row.name === name);
  const other = run === next ? base : next;
  const otherLink = () => link(() => reveal(name, other), other.label);
  const ownHash = hashOf({ ...current, section: "", case: name, run: report.runs.length > 1 && run.label });
  function onclick(event) {
    event.preventDefault();
    reveal(name);
  }
  return el(
    "div.origin",
    {},
    el("a.link.screen", { href: `#${ownHash}`, onclick }, "Link to this result"),
    ["In ", runName(run), run.revision && `, at ${run.revision}`, ". "],
    row && [
      run === next ? ["Against ", otherLink(), ": "] : ["It is the base of ", otherLink(), ", which is: "],
      badge(row.verdict ?? "not comparable", verdictTone(row.verdict)),
      [" ", [change(row.ratio), row.why, row.differences, ...changesOf(row)].filter(Boolean).join("; ")],
      row.ci95 && el("div", {}, intervalLine(row.ci95, change)),
      wholeList(row.changes?.all),
    ],
  );
}

function kernelsPanel({ kernels }) {
  if (!kernels) return null;
  const figure = (title, key, format) => figureColumn(title, (k) => k[key], format);
  const shape = (title, key) => ({
    title,
    value: (k) => k[key]?.reduce((product, n) => product * n),
    show: (k) => k[key]?.join(" × ").replace(/( × 1)+$/, ""),
  });
  const columns = [
    {
      title: "Kernel",
      text: true,
      value: (k) => k.short,
      show: (k) => (k.short === k.name ? k.name : fold(k.name, false, k.short, el("code", {}, k.name))),
    },
    figure("Share", "percent", (share) => el("span.ceiling", {}, percent(share), meter(share))),
    figure("Time", "time_secs", time),
    figure("Launches", "launches_per_call", (n) => trimmed(n, 4)),
    shape("Grid", "grid"),
    shape("Block", "block"),
    figure("Registers", "registers_per_thread", count),
    figure("Shared", "shared_bytes", byteSize),
    figure("Local", "local_bytes", byteSize),
    figure("Occupancy", "occupancy_percent", percent),
  ];
  return panel(
    "Kernels in one call",
    table({ label: "Kernels", columns, rows: kernels, stacks: true }),
    kernels.some((k) => k.grid) &&
      note(
        "Shared memory is for each block; registers and local memory (spills and stack) are for each thread. ",
        "Occupancy is the most of an SM's warps that the kernel can fill.",
      ),
  );
}
