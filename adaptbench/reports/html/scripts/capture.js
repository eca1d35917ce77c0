// A captured step: its operations and its modules, each with the part of its time that a kernel could gain.

const MOST_OPERANDS = 6; // A concatenation may have hundreds.

function captureSection(view) {
  const cards = view.results.filter((result) => result.capture).map((result) => captureCard(result, view));
  return cards.length > 0 ? cards : null;
}

function captureCard(result, view) {
  const { verdict, is_held_up, operations, modules, kernel_secs } = result.capture;
  function part(title, all) {
    const rows = all.filter(view.matches);
    const [label, columns] = [`${title}s of ${result.name}`, captureColumns(title, all)];
    return rows.length > 0 && panel(`By ${title}`, table({ label, columns, rows, all, stacks: true }));
  }
  return card(
    [link(() => view.reveal(result.name), result.name), hostBadge(result)],
    null,
    notice(is_held_up ? "warn" : "plain", verdict),
    note(
      "Times are of all a row's calls in one step. A module has its own operations, and not those of the modules within it. ",
      operations.some((row) => row.gain_secs != null) &&
        "The blue part of a bar is the most that could be gained, if each call were one kernel at the ceiling. ",
      result.device === "cpu" &&
        `On the host there are no ceilings, and small operations read long: these add up to ${time(kernel_secs)}.`,
    ),
    part("Operation", operations),
    modules.some((row) => row.module) && part("Module", modules),
  );
}

function captureColumns(title, all) {
  const longest = extent(all.map((row) => row.in_model_secs))[1] || 1;
  const figure = (title, key, format) => figureColumn(title, (row) => row[key], format);
  const nameOf = (row) => row.op ?? row.module ?? "outside any module";
  function operands({ op, operands = [] }) {
    const text = operands.join(", ");
    return operands.length > MOST_OPERANDS
      ? fold(op + text, false, plural(operands.length, "operand"), text)
      : text;
  }
  function bar({ in_model_secs: secs, gain_secs: gain = 0 }) {
    const span = trackSpan(longest);
    return el(
      "span.track",
      { "aria-hidden": "true" },
      span("bar", 0, secs, "neutral"),
      gain > 0 && span("bar", Math.max(0, secs - gain), secs, "accent"),
    );
  }
  return [
    {
      title,
      text: true,
      value: nameOf,
      show: (row) => [
        nameOf(row),
        row.op && row.module && el("span.quiet", {}, ` in ${row.module}`),
        el("div.operands", {}, operands(row)),
      ],
    },
    {
      title: "Share",
      value: (row) => row.share_percent,
      show: (row) => el("span.ceiling", {}, percent(row.share_percent), bar(row)),
    },
    figure("In the model", "in_model_secs", (secs) => el("strong", {}, time(secs))),
    figure("Could gain", "gain_secs", time),
    figure("Of ceiling", "ceiling_percent", percent),
    figure("Alone", "alone_secs", time),
    figure("Calls", "calls", count),
  ];
}
