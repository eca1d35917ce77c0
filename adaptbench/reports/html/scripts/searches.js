// A search's outcome: for each shape, its configurations from the best down.

const STANDING_TONES = { best: "good", tied: "good", unranked: "warn", failed: "bad", skipped: "plain" };
const standingBadge = ({ standing }) =>
  standing in STANDING_TONES && badge(standing, STANDING_TONES[standing]);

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
  return grid && [note(about), grid];
}

function searchCard({ name, decided, counts, ranked }, shown, view) {
  const total = Object.values(counts).reduce((sum, n) => sum + n);
  const tally = ["tied", "unranked", "failed", "skipped"].map(
    (status) => counts[status] && badge(`${count(counts[status])} ${status}`, STANDING_TONES[status]),
  );
  const rows = ranked.filter((row) => shown.has(row.name));
  const bars = rows.map(({ name, label, status, ratio, reason }) => ({
    name: [label || name, " ", standingBadge(shown.get(name))],
    value: shown.get(name).seconds,
    text: time(shown.get(name).seconds),
    small: reason ?? (status !== "best" && ratio != null && `${ratio.toFixed(3)}×`),
    tone: STANDING_TONES[status] === "good" ? "good" : "neutral",
    open: () => view.reveal(name),
  }));
  return card(
    [name, rows.length > 0 && hostBadge(shown.get(rows[0].name))],
    el("small", {}, `${plural(total, "configuration")} `, tally),
    !ranked.length && notice("bad", "No configuration could be measured."),
    ranked.length > 0 &&
      !decided &&
      notice("warn", "The search ended before the finals had confirmed this pick."),
    barList(bars, { key: `search ${name}`, size: 5 }),
  );
}
