// The newest run against the one before it. The verdicts are those of `adaptbench compare`.

const VERDICT_TONES = new Map([
  ["slower", "bad"],
  ["faster", "good"],
  ["inconclusive", "warn"],
  ["same", "neutral"],
]);
const UNPAIRED_TONES = { "newly failed": "bad", "newly skipped": "warn", added: "plain", removed: "plain" };
const MOST_INTERVALS = 200; // of one verdict in a chart; more would hide the points
const verdictTone = (verdict) => VERDICT_TONES.get(verdict) ?? "neutral";
const changesOf = ({ changes }) => changes?.phrases ?? [];
const runName = (run) => el("strong", {}, run.label);

function comparisonSection(view) {
  const { comparison, runs } = view.report;
  if (!comparison) return null;
  const [base, next] = runs.slice(-2);
  const rows = comparison.rows.filter(view.matches);
  const filtered = Boolean(view.address.filter.trim());
  const entries = new Map([...entriesOf(base), ...entriesOf(next)].map((entry) => [entry.name, entry]));
  const unpaired = Object.entries(comparison.unpaired)
    .map(([state, names]) => [state, names.map((name) => entries.get(name)).filter(view.matches)])
    .filter(([, found]) => found.length);
  if (filtered && !rows.length && !unpaired.length) return null;

  const tally = [
    ...[...groupBy(rows, (row) => row.verdict)].map(([verdict, group]) =>
      badge(`${count(group.length)} ${verdict ?? "not comparable"}`, verdictTone(verdict)),
    ),
    ...unpaired.map(([state, found]) => badge(`${count(found.length)} ${state}`, UNPAIRED_TONES[state])),
  ];
  const lists = unpaired.map(([state, found]) => {
    const [title, tone] = [state[0].toUpperCase() + state.slice(1), UNPAIRED_TONES[state]];
    const opener = ({ name }) => link(() => view.reveal(name, state === "removed" ? base : next), name);
    if (!state.startsWith("newly")) return nameList(title, tone, found.map(opener));
    const causes = [...groupBy(found, ({ error, reason }) => error ?? reason).values()].map((alike) => [
      subjectList(alike, ({ name }) => name),
      alike[0].error ? errorBlock(alike[0].error) : el("p.message", {}, alike[0].reason),
    ]);
    return nameList(title, tone, causes, found.length);
  });
  const open = (row, run = next) => view.reveal(row.name, run);
  const judged = rows.filter((row) => row.verdict);
  return [
    el(
      "p.lead",
      {},
      runName(next),
      " (new) against ",
      runName(base),
      " (base). ",
      meanText(rows, comparison.rows),
      tally,
    ),
    comparison.refusal &&
      notice("bad", el("strong", {}, comparison.refusal), bullets(comparison.differences)),
    unpaired[0]?.[0] === "newly failed" && lists.shift(),
    rows.length > 0 &&
      table({
        label: "Comparison",
        columns: comparisonColumns((row) => open(row, base)),
        rows,
        all: comparison.rows,
        ...view.sorting("comparison-sort"),
        onSelect: (row, byKey) => byKey || open(row),
      }),
    judged.length > 0 && el("div.grid", {}, changeCard(judged, comparison, open), verdictKey(comparison)),
    comparison.notes.length > 0 &&
      notice("plain", filtered && "Of the whole runs:", bullets(comparison.notes.map(sentence))),
    lists,
  ];
}

function meanText(shown, all) {
  function mean(rows) {
    const logs = rows.filter((row) => row.ratio > 0).map((row) => Math.log(row.ratio));
    const sum = logs.reduce((sum, log) => sum + log, 0);
    return logs.length > 0 && { text: `${Math.exp(sum / logs.length).toFixed(3)}×`, rows: logs.length };
  }
  const [part, whole] = [mean(shown), mean(all)];
  if (!part) return null;
  const scope =
    part.rows < whole.rows &&
    ` for the ${plural(part.rows, "row")} shown (${whole.text} for all ${count(whole.rows)})`;
  return ["The geometric mean of new over base time is ", el("strong", {}, part.text), scope, ". "];
}

function comparisonColumns(openBase) {
  function remarks(row) {
    // On a screen the row opens its detail, which has the whole list.
    const changes = (isPrinting() && row.changes?.all) || changesOf(row);
    return [row.differences && `Not comparable: ${row.differences}`, changes, row.other_costs]
      .flat()
      .filter(Boolean);
  }
  const baseLink = (row) =>
    el(
      "a",
      { title: "Open it in the base run", onclick: (event) => (event.stopPropagation(), openBase(row)) },
      time(row.base),
    );
  return [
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
      show: (row) =>
        row.verdict && [
          badge(row.verdict, verdictTone(row.verdict)),
          row.why && el("small.why", {}, ` ${row.why}`),
        ],
    },
    {
      title: "95% interval",
      value: (row) => row.ci95?.[0],
      show: (row) => [interval(row.ci95, change), row.assumed && el("small.why", {}, " assumed")],
    },
    { title: "Base", value: (row) => row.base, show: baseLink },
    { title: "New", value: (row) => row.new, show: (row) => time(row.new) },
    {
      title: "Ruled out",
      value: (row) => row.ruled_out && (row.ruled_out_percent ?? Infinity),
      show: (row) => row.ruled_out,
    },
    {
      title: "What changed",
      text: true,
      value: (row) => remarks(row)[0],
      show: (row) =>
        el(
          "div.phrase.brief",
          { title: remarks(row).join("\n") },
          remarks(row).map((line) => el("div", {}, line)),
        ),
    },
  ];
}

function verdictKey({ rows, threshold_percent, least_gpu_secs, significance_percent }) {
  const judged = rows.filter((row) => row.verdict);
  const least =
    judged.some((row) => row.device === "gpu") &&
    `, or on a GPU ${trimmed(least_gpu_secs * 1e6)} µs if that is more`;
  const meanings = [
    ["Threshold", [`${threshold_percent}%`, least, "."]],
    [
      [badge("slower", "bad"), badge("faster", "good")],
      `The change is past the threshold, and certain. That takes more than a 95% interval: unchanged code may have only a ${significance_percent}% chance of any false verdict in all ${plural(judged.length, "row")}. A gross change, in which every round is far from all the other side's, counts whatever its interval.`,
    ],
    [badge("same", "neutral"), "The whole 95% interval lies within the threshold."],
    [
      badge("inconclusive", "warn"),
      "Neither: the change may be chance, or it looks small but may exceed the threshold. “Ruled out >2.6%” means that a larger change lies outside the interval. adaptbench diff can decide more rows.",
    ],
    judged.some((row) => row.assumed) && ["assumed", "The spread between processes was not measured."],
  ];
  const items = meanings
    .filter(Boolean)
    .map(([term, meaning]) => [el("dt", {}, term), el("dd", {}, meaning)]);
  return card("What the verdicts mean", null, el("div.facts.key", {}, el("dl", {}, items)));
}

function changeCard(judged, { threshold_percent: threshold, least_gpu_secs }, open) {
  const rows = judged.filter((row) => row.ratio > 0 && row.base > 0);
  if (!rows.length) return null;
  const inPercent = (ratio) => (ratio - 1) * 100;
  const least = rows.some((row) => row.device === "gpu") ? least_gpu_secs : 0;

  function figure(width) {
    const bases = rows.map((row) => row.base);
    const log = isWide(bases, 5);
    const x = unitAxis("Time in the base run", bases, "s", { log, most: width / 90 });
    const [first, last] = extent(bases).map((secs, end) => secs * (log ? 1.4 : 1.06) ** (end ? 1 : -1));
    const along = Array.from({ length: 61 }, (_, i) => first * (last / first) ** (i / 60));
    const limits = along.map((secs) => Math.max(threshold, (100 * least) / secs));
    const band = {
      name: "threshold",
      x: [...along, ...along.toReversed()].map((secs) => x.at(secs)),
      y: [...limits, ...limits.toReversed().map((limit) => -limit)],
      mode: "none",
      fill: "toself",
      fillcolor: `${color("neutral")}30`,
    };
    const points = [...VERDICT_TONES].reverse().map(([verdict, tone]) => {
      const group = rows.filter((row) => row.verdict === verdict);
      const changes = group.map((row) => inPercent(row.ratio));
      const intervals = group.map((row) => row.ci95?.map(inPercent));
      const symbol =
        { slower: "triangle-up", faster: "triangle-down", inconclusive: "diamond" }[verdict] ?? "circle";
      return {
        x: group.map((row) => x.at(row.base)),
        y: changes,
        error_y: { ...errorBars(changes, intervals, tone), visible: group.length <= MOST_INTERVALS },
        mode: "markers",
        marker: { color: color(tone), symbol, size: group.length > MOST_INTERVALS ? 5 : 9 },
        customdata: group.map((row) => ({
          lines: [
            row.name,
            `${time(row.base)} → ${time(row.new)}`,
            `${change(row.ratio)}, ${verdict}`,
            intervalLine(row.ci95, change),
            ...changesOf(row),
          ],
          open: () => open(row),
        })),
      };
    });
    // An interval gets as much room again as the points take: one very wide one would flatten all the rest.
    const [lowest, highest] = extent([-threshold, threshold, ...rows.map((row) => inPercent(row.ratio))]);
    const room = highest - lowest;
    const ends = rows.flatMap((row) => row.ci95 ?? []).map(inPercent);
    const [low, high] = extent([
      lowest,
      highest,
      ...ends.map((end) => Math.max(lowest - room, Math.min(end, highest + room))),
    ]);
    const pad = (high - low) * 0.08 || 1;
    const yaxis = axis("Change", {
      ticksuffix: "%",
      zeroline: true,
      zerolinecolor: color("muted"),
      range: [low - pad, high + pad],
    });
    const range = [first, last].map((secs) => (log ? Math.log10(secs) : x.at(secs)));
    return { data: [band, ...points], layout: { xaxis: { ...x.axis, range }, yaxis } };
  }
  const zeros = judged.length - rows.length;
  const bare = [...groupBy(rows, (row) => row.verdict).values()].flatMap((group) =>
    group.filter((row) => !row.ci95 || group.length > MOST_INTERVALS),
  ).length;
  return card(
    "Change in time",
    null,
    chart("Change in time of each specialization", 260, figure),
    note(
      "Above zero is slower. The threshold is shaded",
      least > 0 && rows.some((row) => row.device !== "gpu") ? ", as it is for GPU results." : ".",
      bare < rows.length && ` ${INTERVALS_NOTE}`,
      bare > 0 && ` Drawn without an interval: ${count(bare)}.`,
      zeros > 0 && ` Not drawn, with a time of zero: ${count(zeros)}.`,
    ),
  );
}
