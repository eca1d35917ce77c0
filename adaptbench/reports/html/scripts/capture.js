// A captured step: a bar for each operation and each module, with the part that a kernel could gain.

function captureSection(view) {
  const cards = view.results.filter((result) => result.capture).map((result) => captureCard(result, view));
  const about =
    "Each bar is the time inside the model, of all calls in one step. Its coloured part is the most that " +
    "could be gained, by one kernel at the ceiling. A module has its own operations, and not those of the " +
    "modules within it.";
  return cards.length > 0 ? [note(about), cards] : null;
}

function captureCard(result, view) {
  const { verdict, is_held_up, operations, modules } = result.capture;
  const bars = (title, rows) =>
    panel(title, barList(rows.map(captureBar), { key: `${title} ${result.name}`, noun: "rows" }));
  return card(
    [link(() => view.reveal(result.name), result.name), hostBadge(result)],
    null,
    notice(is_held_up ? "warn" : "plain", verdict),
    el(
      "div.panels",
      {},
      bars("By operation", operations),
      modules.some((row) => row.module) && bars("By module", modules),
    ),
  );
}

function captureBar(row) {
  const facts = [
    row.operands,
    row.op && row.module && `in ${row.module}`,
    plural(row.calls, "call"),
    row.alone_secs != null && `${time(row.alone_secs)} alone`,
    row.ceiling_percent != null && `${percent(row.ceiling_percent)} of the ceiling`,
    row.gain_secs && `could gain ${time(row.gain_secs)}`,
  ];
  return {
    name: [
      row.op ?? row.module ?? "outside any module",
      el("small", {}, ` ${facts.filter(Boolean).join(" · ")}`),
    ],
    value: row.in_model_secs,
    part: Math.min(row.gain_secs ?? 0, row.in_model_secs),
    text: time(row.in_model_secs),
    small: percent(row.share_percent),
    tone: "neutral",
  };
}
