// Failures, warnings and skipped specializations. Those with the same message and traceback are listed together.

function problemList(items, noun, messageOf, subjectOf, more = () => null) {
  if (!items.length) return null;
  const list = el("ul.card.problems");
  function entry(alike) {
    const message = messageOf(alike[0]);
    const subjects = alike.map((item) => el("p.subject", {}, subjectOf(item)));
    const rest = subjects.length > 4 ? subjects.splice(3) : [];
    return el(
      "li",
      {},
      subjects,
      rest.length > 0 && fold(`${noun} ${message}`, isPrinting(), `and ${count(rest.length)} more`, rest),
      messageBlock(message),
      more(alike[0]),
    );
  }
  const groups = groupBy(items, (item) => `${messageOf(item)}\n${item.traceback}`);
  const options = { key: noun, items: [...groups.values()], size: 10, noun: "messages" };
  return [pager(options, (page) => fill(list, page.map(entry))), list];
}

/** A compiler's log is folded under its first line. */
function messageBlock(message = "") {
  const lines = message.split("\n");
  return lines.length > 6
    ? fold(message, false, lines[0], el("pre", {}, message))
    : el("p.message", {}, message);
}

function failuresSection(view) {
  return problemList(
    view.run.failures.filter(view.matches),
    "failures",
    ({ error }) => error,
    ({ name }) => [el("strong", {}, name), badge("failed", "bad")],
    ({ name, traceback }) =>
      traceback && fold(`traceback ${name}`, false, "Traceback", el("pre", { tabindex: 0 }, traceback)),
  );
}

function warningsSection(view) {
  return problemList(
    view.results.flatMap((result) =>
      warningsOf(result).map((warning) => ({ name: result.name, ...warning })),
    ),
    "warnings",
    ({ message }) => message,
    ({ name, code }) => [link(() => view.reveal(name), name), badge(code, "warn")],
  );
}

function skippedSection(view) {
  return problemList(
    view.run.skipped.filter(view.matches),
    "skipped",
    ({ reason }) => reason,
    ({ name }) => el("strong", {}, name),
  );
}
