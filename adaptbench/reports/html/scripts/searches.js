// A search's outcome: for each shape, its configurations from the best down.

const STANDING_TONES = { best: "good", tied: "good", unranked: "warn", failed: "bad", skipped: "plain" };
const standingBadge = ({ standing, is_best_overall }) => [
  standing in STANDING_TONES && badge(standing, STANDING_TONES[standing]),
  is_best_overall &&
    badge("overall pick", "accent", "The one configuration whose largest loss on any shape is least"),
];

function searchSection(view) {
  const shown = new Map(view.results.map((result) => [result.name, result]));
  const searches = view.run.searches.filter(
    ({ ranked }) =>
      ranked.some(({ name }) => shown.has(name)) || (!ranked.length && !view.address.filter.trim()),
  );
  const grid = cardGrid("search", searches, (search) => searchCard(search, shown, view));
  const about =
    "Each shape's configurations, the best first, with their time over the best's. Tied ones are within the " +
    "threshold of it, or could not be told from it. Those that lost early were timed only briefly.";
  return grid && [note(about), view.run.across_shapes.map((text) => notice("accent", text)), grid];
}

function searchCard({ name, objection, faster_in_a_loop, counts, ranked }, shown, view) {
  const total = Object.values(counts).reduce((sum, n) => sum + n);
  const tally = ["tied", "unranked", "failed", "skipped"].map(
    (status) => counts[status] && badge(`${count(counts[status])} ${status}`, STANDING_TONES[status]),
  );
  const rows = ranked.filter((row) => shown.has(row.name));
  const bars = rows.map(({ name, label, status, ratio, reason }) => ({
    name: [
      label || name,
      " ",
      standingBadge(shown.get(name)),
      name === faster_in_a_loop && badge("faster in a loop", "warn", "It may beat the best in a plain loop"),
    ],
    value: shown.get(name).seconds,
    text: time(shown.get(name).seconds),
    small: reason ?? (status !== "best" && ratio != null && `${ratio.toFixed(3)}×`),
    tone: STANDING_TONES[status] === "good" ? "good" : "neutral",
    open: () => view.reveal(name),
  }));
  return card(
    [name, rows.length > 0 && hostBadge(shown.get(rows[0].name))],
    el("small", {}, `${plural(total, "configuration")} `, tally),
    objection && notice(ranked.length || counts.unranked ? "warn" : "bad", objection),
    barList(bars, { key: `search ${name}`, size: 5, noun: "measured" }),
  );
}
