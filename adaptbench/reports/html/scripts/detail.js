// Everything about one result.

function detailCard(result) {
  const panels = [distributionPanel(result), timelinePanel(result)].filter(Boolean);
  const headline = el(
    "p.headline",
    {},
    el("strong", {}, time(result.seconds) ?? "No time"),
    result.seconds != null && !result.pooled && (result.is_mean ? " mean" : " median"),
    result.device === "cpu" && " by the host's clock",
    result.pooled && `, ${result.pooled}`,
  );
  return card(
    [result.name, hostBadge(result), (result.tags ?? []).map((tag) => badge(tag))],
    headline,
    warningsOf(result).map((w) => notice("warn", badge(w.code, "warn"), " ", w.message)),
    panels.length ? el("div.panels", {}, panels) : note("This file holds no samples or batches to draw."),
    kernelsPanel(result),
    el("div.fact-grid", {}, resultFacts(result)),
  );
}

const panel = (title, ...children) => el("div.panel", {}, el("h4", {}, title), ...children);

function kernelsPanel({ kernels }) {
  if (!kernels?.length) return null;
  const total = kernels.reduce((sum, kernel) => sum + kernel.time_secs, 0);
  const bars = kernels
    .toSorted((a, b) => b.time_secs - a.time_secs)
    .map((kernel) => ({
      name: kernel.name,
      value: kernel.time_secs,
      text: time(kernel.time_secs),
      lines: [
        total > 0 && `${percent((kernel.time_secs / total) * 100)} of the kernels' time`,
        `launches per call: ${trimmed(kernel.launches_per_call)}`,
      ],
      tone: "accent",
    }));
  return panel("Kernels in one call", barChart(bars, { title: "Time", unit: "s", noun: "kernels" }));
}
