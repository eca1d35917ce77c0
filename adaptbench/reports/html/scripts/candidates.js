// A judged run: a row for each candidate over all the workloads, the best first, as the terminal has it.

const STATUS_TONES = { ok: "good", wrong: "bad", failed: "warn", unfinished: "plain" };
const fastestOf = (judged) => judged?.rows.find((row) => row.speedup && !row.is_reference);

function candidatesSection(view) {
  const { judged } = view.run;
  if (!judged) return null;
  const entries = groupBy(entriesOf(view.run).filter(view.matches), (entry) => entry.candidate);
  const rows = judged.rows.filter((row) => entries.has(row.name));
  if (!rows.length) return null;
  const fastest = fastestOf(judged);
  const tally = groupBy(
    judged.rows.filter((row) => !row.is_reference),
    (row) => row.status,
  );
  function open(row) {
    const result = entries.get(row.name).find((entry) => entry.seconds != null);
    if (result) view.reveal(result.name);
    else view.go({ section: "failures", filter: `candidate=${row.name}` });
  }
  return [
    el(
      "p.lead",
      {},
      el("strong", {}, judged.problem),
      judged.calls > 0
        ? `, for its ${plural(judged.calls, "call")} in one step. `
        : judged.workloads > 1
          ? `, the geometric mean of ${count(judged.workloads)} workloads. `
          : ". ",
      fastest && ["The fastest candidate is ", el("strong", {}, fastest.name), ". "],
      !tally.size && "There are no candidates, so only the reference was timed.",
      [...tally].map(([status, alike]) => badge(`${count(alike.length)} ${status}`, STATUS_TONES[status])),
    ),
    table({
      label: "Candidates",
      columns: candidateColumns(entries),
      rows,
      all: judged.rows,
      stacks: true,
      onSelect: (row, byKey) => byKey || open(row),
    }),
    note(
      "The speed-up is over the reference. The error is the root mean square of the errors, as a share of the values'.",
      rows.some((row) => row.is_tied) && " A tied candidate is not told apart from the fastest.",
      rows.some((row) => row.own_kernels_percent != null) &&
        " Own kernels is the share of the GPU time in kernels that the candidate's own text names.",
    ),
  ];
}

function candidateColumns(entries) {
  const warnings = ({ name }) =>
    new Map(
      entries
        .get(name)
        .flatMap(warningsOf)
        .map((w) => [w.code, w.message]),
    );
  const figure = (title, key, format) => figureColumn(title, (row) => (row.reason ? null : row[key]), format);
  return [
    {
      title: "Candidate",
      text: true,
      value: (row) => row.name,
      show: (row) => [row.name, [...warnings(row)].map(([code, message]) => badge(code, "warn", message))],
    },
    {
      title: "Status",
      text: true,
      value: (row) => row.status,
      show: (row) => [
        row.is_reference && row.status === "ok"
          ? el("small", {}, "baseline")
          : badge(row.status, STATUS_TONES[row.status]),
        row.is_tied && badge("tied"),
      ],
    },
    figure("Speed-up", "speedup", (ratio) => el("strong", {}, times(ratio))),
    { title: "95% interval", value: (row) => row.ci95?.[0], show: (row) => interval(row.ci95, times) },
    figure("Time", "seconds", time),
    figure("Saves in a step", "saved_secs", (secs) => (secs < 0 ? "−" : "") + time(Math.abs(secs))),
    figureColumn("Error", (row) => (row.is_reference || row.reason ? null : row.relative_error), errorText),
    figure("Own kernels", "own_kernels_percent", percent),
    {
      title: "Reason",
      text: true,
      value: (row) => row.reason,
      show: ({ reason, status }) =>
        reason && el(status === "failed" ? "div.phrase.code" : "div.phrase", {}, reason),
    },
  ];
}
