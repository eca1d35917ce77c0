// The top of the page: which run this is, its counts, and whatever a reader must know before trusting it.

function runHeader({ run, go }) {
  const warnings = run.results.reduce((sum, result) => sum + warningsOf(result).length, 0);
  const tile = (n, noun, nouns, target, tone) =>
    el(
      n && tone ? `a.tile.${tone}` : "a.tile",
      n ? sectionLink(target, go) : {},
      el("strong", {}, count(n)),
      n === 1 ? noun : nouns,
    );
  const failed = run.judged ? "wrong or failed" : "failed";
  const about = [run.label, run.date, run.revision, run.tool].filter(Boolean);
  const hosts = new Set(run.results.map((result) => result.host_name).filter(Boolean)).size;
  if (hosts > 1) about.push(plural(hosts, "host"));
  const [usual, ...unusual] = methodsOf(run);
  return [
    el(
      "div.title",
      {},
      el("h1", {}, run.machine, !run.complete && badge("incomplete", "bad")),
      el(
        "p.about",
        {},
        about.map((text) => el("span", {}, text)),
      ),
      usual &&
        el(
          "p.method",
          {},
          usual.text,
          unusual.length > 0 && [
            ` for ${count(usual.results.length)}`,
            unusual.map(({ text, results }) => `; ${text} for ${count(results.length)}`),
          ],
        ),
    ),
    el(
      "div.tiles",
      {},
      tile(run.results.length, "result", "results", "results"),
      tile(warnings, "warning", "warnings", "warnings", "warn"),
      tile(run.failures.length, failed, failed, "failures", "bad"),
      tile(run.skipped.length, "skipped", "skipped", "skipped"),
    ),
  ];
}

/** The timers and cache modes that a run used, the commonest first. */
function methodsOf(run) {
  return [...groupBy(run.results, (result) => result.method_words.join(", "))]
    .filter(([text]) => text)
    .map(([text, results]) => ({ text, results }))
    .sort((a, b) => b.results.length - a.results.length);
}

/** The notices of every run, since the comparison and the history rest on all of them. */
function runNotices(runs, shown) {
  const hosted = shown.results.filter((result) => result.device === "cpu").length;
  const subject = hosted === shown.results.length ? "These are host results:" : "Results marked “host” are";
  const lines = runs.flatMap((run) =>
    run.notices.map((one) => [
      runs.length > 1 && !one.text.startsWith(run.label) && `${run.label}: `,
      sentence(one),
    ]),
  );
  return [
    lines.length > 3
      ? nameList("Warnings about the files", "warn", lines)
      : lines.map((line) => notice("warn", line)),
    hosted > 0 && notice("plain", `${subject} CPU code timed by the host's clock, not GPU times.`),
    shown.conditions.map((one) => notice("plain", sentence(one))),
  ];
}
