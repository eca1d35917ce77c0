// Failures, warnings and skipped specializations. Those with one cause are listed together.

function problemList(
  items,
  noun,
  messageOf,
  subjectOf,
  bodyOf = (item) => el("p.message", {}, messageOf(item)),
) {
  if (!items.length) return null;
  const list = el("ul.card.problems");
  const entry = (alike) => el("li", {}, subjectList(alike, subjectOf), bodyOf(alike[0], alike));
  const groups = groupBy(items, messageOf);
  const options = { key: noun, items: [...groups.values()], size: 10, noun: "messages" };
  return [pager(options, (page) => fill(list, page.map(entry))), list];
}

/** The first few, and the others in a fold. */
function subjectList(items, subjectOf) {
  const subjects = items.map((item) => el("p.subject", {}, subjectOf(item)));
  const rest = subjects.length > 4 ? subjects.splice(3) : [];
  const key = items.map(({ name, code }) => [name, code]).join();
  return [subjects, rest.length > 0 && unfolding(key, `Show ${count(rest.length)} more`, rest)];
}

/** In a fixed font, where a compiler's caret points at the fault. A long log is folded under its gist. */
function errorBlock(error = "", gist = error.split("\n")[0]) {
  const lines = error.split("\n");
  const hasCaret = lines.some((line) => /^[\s|~]*\^/.test(line));
  const whole = el(hasCaret ? "pre.message.unwrapped" : "pre.message", { tabindex: 0 }, error);
  return lines.length > 6 ? fold(error, isPrinting(), el("span.code", {}, gist), whole) : whole;
}

function failuresSection(view) {
  return problemList(
    view.run.failures.filter(view.matches),
    "failures",
    ({ cause }) => cause,
    ({ name, is_wrong }) => [el("strong", {}, name), badge(is_wrong ? "wrong" : "failed", "bad")],
    (first, alike) => {
      const others = alike.filter(({ error }) => error !== first.error);
      const named = (other) => [el("p", {}, other.name), failureBody(other)];
      const label = "The others' messages differ in their numbers";
      return [failureBody(first), others.length > 0 && fold(`others ${first.name}`, false, label, others.map(named))];
    },
  );
}

function failureBody({ name, error, gist, traceback }) {
  return [
    errorBlock(error, gist),
    traceback && fold(`traceback ${name}`, false, "Traceback", el("pre", { tabindex: 0 }, traceback)),
  ];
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
