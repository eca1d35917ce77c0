// Everything about one result.

function detailCard(result, view) {
  const panels = [distributionPanel(result), timelinePanel(result)].filter(Boolean);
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
  return el(
    "p.origin",
    {},
    ["In ", runName(run), run.revision && `, at ${run.revision}`, ". "],
    row && [
      run === next ? ["Against ", otherLink(), ": "] : ["It is the base of ", otherLink(), ", which is: "],
      badge(row.verdict ?? "not comparable", verdictTone(row.verdict)),
      [" ", [change(row.ratio), row.why, row.differences, ...(row.changes ?? [])].filter(Boolean).join("; ")],
    ],
  );
}

function kernelsPanel({ kernels }) {
  if (!kernels) return null;
  const figure = (title, key, format) => ({ title, value: (k) => k[key], show: (k) => format(k[key]) });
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
    figure(
      "Share",
      "percent",
      maybe((share) => el("span.ceiling", {}, percent(share), meter(share))),
    ),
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
    table({ label: "Kernels", columns, rows: kernels }),
    kernels.some((k) => k.grid) &&
      note(
        "Shared memory is for each block; registers and local memory (spills and stack) are for each thread. ",
        "Occupancy is the most of an SM's warps that the kernel can fill.",
      ),
  );
}
