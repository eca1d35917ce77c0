// The filter: the words that each row answers to, and whether a query matches them.

// These find the rows that have them as a verdict or state, and not "slower in a loop" or "assertion failed".
const STATES = new Set("slower faster same inconclusive failed wrong skipped added removed".split(" "));

/** In lower case, and with "n=64" and "n:64" both written "n: 64". */
const normal = (text) => text.toLowerCase().replace(/\s*=\s*|(?<!:):(?!:)\s*/g, ": ");
const folded = (words) => normal(`, ${words.flat(Infinity).filter(Boolean).join(", ")},`);

/** Gives every result, failure, skip, comparison row and history series its `words`. */
function indexWords({ runs, comparison, history }) {
  const rows = new Map(comparison?.rows.map((row) => [row.name, row]));
  const unpaired = Object.entries(comparison?.unpaired ?? {}).map(([state, names]) => [
    state,
    new Set(names),
  ]);
  const steps = new Map(history?.series.map(({ name, steps }) => [name, steps]));
  const latest = new Map();

  function index(item, ...sources) {
    // An axis shows 65536 as 64Ki, so the row answers to both.
    const name = folded([item.name, item.name.replace(/(?<=: )\d{5,}(?=,|$)/g, (n) => compact(Number(n)))]);
    const all = (kind) => folded(sources.map((source) => source?.[kind]));
    item.words = {
      states: name + all("states"),
      labels: name + all("states") + all("labels"),
      prose: all("prose"),
    };
  }
  const ofChange = (row) => ({
    states: row.verdict ?? "not comparable",
    labels: [changesOf(row), row.changes?.all, row.assumed && "assumed"],
    prose: [row.why, row.other_costs, row.differences],
  });

  runs.forEach((run, at) => {
    if (!run.results) return;
    function changes(name) {
      if (at < runs.length - 2)
        return (
          steps
            .get(name)
            ?.filter(({ run }) => run === at)
            .map(ofChange) ?? []
        );
      const states = unpaired.map(([state, names]) => names.has(name) && state);
      return [rows.has(name) && ofChange(rows.get(name)), { states }];
    }
    for (const result of run.results) {
      latest.set(result.name, wordsOfResult(result));
      const own = [latest.get(result.name), ...changes(result.name)];
      const rowsOfStep = [...(result.capture?.operations ?? []), ...(result.capture?.modules ?? [])];
      const ofRow = ({ op, module, operands }) => ({ labels: [op, module, operands] });
      index(result, ...own, { labels: rowsOfStep.map((row) => ofRow(row).labels) });
      for (const row of rowsOfStep) index(Object.assign(row, { name: result.name }), ...own, ofRow(row));
    }
    for (const entry of run.failures)
      index(
        entry,
        { states: ["failed failures", entry.is_wrong && "wrong"], prose: [entry.error, entry.traceback] },
        ...changes(entry.name),
      );
    for (const entry of run.skipped)
      index(entry, { states: "skipped", prose: entry.reason }, ...changes(entry.name));
  });
  for (const row of rows.values()) index(row, latest.get(row.name), ofChange(row));
  for (const series of history?.series ?? [])
    index(series, latest.get(series.name), ...series.steps.map(ofChange));
}

function wordsOfResult(r) {
  return {
    labels: [
      r.tags,
      r.standing,
      r.is_best_overall && "overall pick",
      r.method_words,
      r.gpu_label,
      r.host_name,
      r.flops_dtype,
      r.ceiling?.bound,
      r.baseline === r.name && "baseline",
      r.counted && "counted",
      warningsOf(r).map(({ code }) => [code, "warnings"]),
      r.kernels?.map((kernel) => kernel.short),
      r.recorded?.map(([name, value]) => value != null && `${name}: ${ownFigure(value)}`),
    ],
    prose: [
      warningsOf(r).map(({ message }) => message),
      remarksOf(r),
      r.kernels?.map((kernel) => kernel.name),
    ],
  };
}

/**
 * Every term must match. "n=64" and "n: 64" are one term, which matches neither "n: 640" nor "hidden: 64".
 * A term that is in no label of `items` is looked for in messages and whole signatures, where most words are noise.
 */
function matcher(query, items) {
  const tests = (normal(query).match(/[^\s,:]+: [^\s,]*|[^\s,]+/g) ?? []).map((term) => {
    if (STATES.has(term)) return ({ words }) => words.states.includes(term);
    const pair = /^[^:]+: /.test(term);
    const whole = pair ? ` ${term}${/: -?[\d.]+[kmgt]?i?$/.test(term) ? "," : ""}` : term;
    const inLabels = ({ words }) => words.labels.includes(whole);
    const inProse = ({ words }) => words.prose.includes(term);
    return items.some(inLabels) ? inLabels : inProse;
  });
  return (item) => tests.every((test) => test(item));
}
