// The newest run against the one before it. The verdicts are those of `adaptbench compare`.

const VERDICT_TONES = new Map([
  ["slower", "bad"],
  ["faster", "good"],
  ["inconclusive", "warn"],
  ["same", "neutral"],
]);
const verdictTone = (verdict) => VERDICT_TONES.get(verdict) ?? "neutral";
const runName = (run) => el("strong", {}, run.label);

function comparisonSection(view) {
  const { comparison, runs } = view.report;
  if (!comparison) return null;
  const [base, next] = runs.slice(-2);
  const rows = comparison.rows.filter(({ name }) => view.matchesName(name));
  const judged = rows.filter((row) => row.verdict && row.ratio > 0 && row.base > 0);
  const tally = [...VERDICT_TONES].map(([verdict, tone]) => {
    const n = rows.filter((row) => row.verdict === verdict).length;
    return n > 0 && badge(`${count(n)} ${verdict}`, tone);
  });
  for (const { title, tone, names } of comparison.lists) {
    if (names.length) tally.push(badge(`${count(names.length)} ${title.toLowerCase()}`, tone));
  }
  const columns = [
    {
      title: "Specialization",
      text: true,
      value: (row) => row.name,
      show: (row) => [row.name, hostBadge(row)],
    },
    { title: "Change", value: (row) => row.ratio, show: (row) => el("strong", {}, change(row.ratio)) },
    {
      title: "Verdict",
      text: true,
      value: (row) => row.verdict,
      show: (row) => row.verdict && badge(row.verdict, verdictTone(row.verdict)),
    },
    { title: "Base", value: (row) => row.base, show: (row) => time(row.base) },
    { title: "New", value: (row) => row.new, show: (row) => time(row.new) },
    {
      title: "95% interval",
      value: (row) => row.ci95?.[0],
      show: (row) => [
        interval(row.ci95, change),
        row.assumed && [" ", badge("assumed", "plain", "The spread between processes was not measured")],
      ],
    },
    {
      title: "Ruled out",
      value: (row) => row.ruled_out && (row.ruled_out_percent ?? Infinity),
      show: (row) => row.ruled_out,
    },
    {
      title: "Other costs",
      text: true,
      value: (row) => row.other_costs?.[0],
      show: (row) => row.other_costs?.map((remark) => el("div", {}, remark)),
    },
    { title: "Differs in", text: true, value: (row) => row.differences },
  ];
  return [
    el(
      "p.lead",
      {},
      runName(next),
      " (new) against ",
      runName(base),
      " (base). ",
      comparison.summary,
      " ",
      tally,
    ),
    comparison.refusal &&
      notice("bad", el("strong", {}, comparison.refusal), bullets(comparison.differences)),
    judged.length > 0 &&
      card(
        "Change in time",
        null,
        changeChart(judged, comparison.threshold_percent, view),
        changeNote(comparison),
      ),
    rows.length > 0 &&
      table({ label: "Comparison", columns, rows, all: comparison.rows, order: view.orders.comparison }),
    comparison.notes.length > 0 && notice("plain", bullets(comparison.notes)),
    comparison.lists.map(({ title, tone, names }) => nameList(title, tone, names.filter(view.matchesName))),
  ];
}

const bullets = (lines) =>
  lines.length > 0 &&
  el(
    "ul",
    {},
    lines.map((line) => el("li", {}, line)),
  );

function nameList(title, tone, names) {
  if (!names.length) return null;
  const summary = el("summary", {}, `${title}: ${count(names.length)}`);
  return el(`details.notice.${tone}`, { open: names.length <= 5 ? "" : null }, summary, bullets(names));
}

function changeNote({ threshold_percent }) {
  return note(
    `Above zero is slower. A verdict needs a change that is both significant and outside the shaded ±${trimmed(threshold_percent)}%. An inconclusive row says how large a change its interval rules out.`,
  );
}

function changeChart(rows, threshold, view) {
  const inPercent = (ratio) => (ratio - 1) * 100;
  function figure(width) {
    const bases = rows.map((row) => row.base);
    const x = unitAxis("Time in the base run", bases, "s", { log: isWide(bases), most: width / 90 });
    const data = [...VERDICT_TONES].reverse().map(([verdict, tone]) => {
      const group = rows.filter((row) => row.verdict === verdict);
      const changes = group.map((row) => inPercent(row.ratio));
      const symbol =
        { slower: "triangle-up", faster: "triangle-down", inconclusive: "diamond" }[verdict] ?? "circle";
      return {
        x: group.map((row) => x.at(row.base)),
        y: changes,
        error_y: {
          ...errorBars(
            changes,
            group.map((row) => row.ci95?.map(inPercent)),
            tone,
          ),
          visible: group.length <= 200,
        },
        mode: "markers",
        marker: { color: color(tone), symbol, size: group.length > 200 ? 5 : 9 },
        hovertext: group.map((row) =>
          hover(row.name, `${time(row.base)} → ${time(row.new)}`, `${change(row.ratio)}, ${verdict}`),
        ),
        hoverinfo: "text",
        customdata: group.map((row) => row.name),
      };
    });
    // The points set the range: one very wide interval would flatten all the rest.
    const [low, high] = extent([-threshold, threshold, ...rows.map((row) => inPercent(row.ratio))]);
    const pad = (high - low) * 0.2 || 1;
    const yaxis = axis("Change", {
      ticksuffix: "%",
      zeroline: true,
      zerolinecolor: color("muted"),
      range: [low - pad, high + pad],
    });
    return {
      data,
      layout: { xaxis: x.axis, yaxis, shapes: [stripe("y", -threshold, threshold, "neutral", 0.18)] },
    };
  }
  function onPick(name) {
    const result = view.results.find((r) => r.name === name);
    if (result) view.reveal(result);
  }
  return chart("Change in time of each specialization", 260, figure, onPick);
}
