// The page: its sections, and the run and filter that they all follow.

// `acrossRuns` sections stay as they are when another run is chosen.
const SECTIONS = [
  { id: "comparison", title: "Comparison", build: comparisonSection, acrossRuns: true },
  { id: "history", title: "History", build: historySection, acrossRuns: true },
  { id: "failures", title: "Failures", build: failuresSection },
  { id: "results", title: "Results", build: resultsSection },
  { id: "scaling", title: "Scaling", build: scalingSection },
  { id: "ceilings", title: "Ceilings", build: ceilingsSection },
  { id: "speed-up", title: "Speed-up", build: speedupSection },
  { id: "energy", title: "Energy", build: energySection },
  { id: "warnings", title: "Warnings", build: warningsSection },
  { id: "skipped", title: "Skipped", build: skippedSection },
  { id: "environment", title: "Environment", build: environmentSection },
];

/** Every word must be in the name, a tag or a warning's code. "n: 64" is one term, and does not match "n: 640". */
function matcher(query) {
  const terms = query.toLowerCase().match(/[^\s,:]+:\s+[^\s,]+|[^\s,]+/g) ?? [];
  return (item) => {
    const labels = [
      ...(item.tags ?? []),
      ...warningsOf(item).map((warning) => warning.code),
      item.device === "cpu" ? "host" : "",
    ];
    const text = `${[item.name, ...labels].join(", ")},`.toLowerCase();
    return terms.every((term) => text.includes(/:\s+[\d.]+$/.test(term) ? `${term},` : term));
  };
}

function start(report) {
  const choices = report.runs.filter((run) => run.results);
  for (const run of choices) run.results.forEach((result, position) => (result.position = position));
  const newest = new Map(choices.at(-1).results.map((result) => [result.name, result]));
  const view = { report, run: choices.at(-1), orders: { results: {}, comparison: {} } };
  const sections = SECTIONS.map((section) => ({
    ...section,
    node: el("section", { id: section.id, "aria-label": section.title }),
    link: el("a", { href: `#${section.id}` }, section.title),
  }));
  const [header, notices, shown] = [
    el("header"),
    el("div", { id: "notices" }),
    el("output", { for: "filter" }),
  ];
  const filter = el("input", {
    id: "filter",
    type: "search",
    placeholder: "Filter  ( / )",
    "aria-label": "Filter by name, tag or warning",
    oninput: onFilter,
  });
  const runChooser = chooser(
    "Run shown",
    choices.map((run) => run.label),
    choices.length - 1,
    (position) => {
      view.run = choices[position];
      render(sections.filter((section) => !section.acrossRuns));
    },
  );

  let pending;
  function onFilter() {
    clearTimeout(pending);
    pending = setTimeout(() => render(sections), 120);
  }

  function render(changed) {
    view.matches = matcher(filter.value);
    view.matchesName = (name) => view.matches(newest.get(name) ?? { name });
    view.results = view.run.results.filter(view.matches);
    fill(header, runHeader(view.run));
    fill(notices, runNotices(report.runs, view.run));
    fill(shown, filter.value.trim() && `${count(view.results.length)} of ${count(view.run.results.length)}`);
    for (const { title, build, node, link, acrossRuns } of changed) {
      const content = build(view);
      const whose = report.runs.length > 1 && !acrossRuns && el("span.quiet", {}, ` of ${view.run.label}`);
      node.hidden = link.hidden = !content;
      fill(node, content && [el("h2", {}, title, whose), content]);
    }
    freeRemovedCharts();
  }

  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === filter || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    filter.focus();
  });
  const controls = el("div.controls", {}, shown, filter, choices.length > 1 && runChooser, themeButton());
  const links = el(
    "nav",
    { "aria-label": "Sections" },
    sections.map(({ link }) => link),
  );
  document.body.prepend(
    header,
    el("div.toolbar", {}, links, controls),
    el(
      "main",
      {},
      notices,
      sections.map(({ node }) => node),
    ),
  );
  render(sections);
}

start(JSON.parse(document.getElementById("report-data").textContent));
