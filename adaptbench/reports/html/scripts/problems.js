// Failures, warnings and skipped specializations.

function pagedList(items, noun, itemOf) {
  if (!items.length) return null;
  const list = el("ul.card.problems");
  return [
    pager(items, 10, noun, (page) =>
      fill(
        list,
        page.map((item) => el("li", {}, itemOf(item))),
      ),
    ),
    list,
  ];
}

function failuresSection(view) {
  return pagedList(view.run.failures.filter(view.matches), "failures", ({ name, error, traceback }) => [
    el("p.subject", {}, el("strong", {}, name), badge("failed", "bad")),
    el("p.message", {}, error),
    traceback && el("details", {}, el("summary", {}, "Traceback"), el("pre", { tabindex: 0 }, traceback)),
  ]);
}

function warningsSection(view) {
  const warnings = view.results.flatMap((result) =>
    warningsOf(result).map((warning) => ({ result, ...warning })),
  );
  return pagedList(warnings, "warnings", ({ result, code, message }) => [
    el(
      "p.subject",
      {},
      el("button.link", { type: "button", onclick: () => view.reveal(result) }, result.name),
      badge(code, "warn"),
    ),
    el("p.message", {}, message),
  ]);
}

function skippedSection(view) {
  return pagedList(view.run.skipped.filter(view.matches), "skipped", ({ name, reason }) => [
    el("p.subject", {}, el("strong", {}, name)),
    el("p.message", {}, reason),
  ]);
}
