// The page: its sections, and the address that they all follow.

// A section is rebuilt when a part of the address that it `follows` changes. It builds null if it has nothing.
const SECTIONS = [
  { id: "comparison", title: "Comparison", build: comparisonSection, follows: ["filter"] },
  { id: "history", title: "History", build: historySection, follows: ["filter"] },
  { id: "candidates", title: "Candidates", build: candidatesSection },
  { id: "search", title: "Search", build: searchSection },
  { id: "step", title: "Step", build: captureSection },
  { id: "failures", title: "Failures", build: failuresSection },
  { id: "results", title: "Results", build: resultsSection },
  { id: "scaling", title: "Scaling", build: scalingSection },
  { id: "ceilings", title: "Ceilings", build: ceilingsSection },
  { id: "speed-up", title: "Speed-up", build: speedupSection },
  { id: "energy", title: "Energy", build: energySection },
  { id: "warnings", title: "Warnings", build: warningsSection },
  { id: "skipped", title: "Skipped", build: skippedSection },
  { id: "environment", title: "Environment", build: environmentSection, follows: ["run"] },
].map((section) => ({ follows: ["run", "filter"], ...section }));

const entriesOf = (run) => [...run.results, ...run.failures, ...run.skipped];

function start(report) {
  indexWords(report);
  const runs = report.runs.filter((run) => run.results);
  const searched = [...runs.flatMap(entriesOf), ...(report.history?.series ?? [])];
  const view = { report, address: {}, go, reveal, sorting };
  const sorters = new Map(); // a key of the address → what sorts its table
  const departures = new Map(); // an address → what had the focus when it was left
  const sections = SECTIONS.map((section) => ({
    ...section,
    node: el("section", { id: section.id, tabindex: -1, "aria-label": section.title }),
    link: el("a", sectionLink(section.id, go), section.title),
  }));
  const [header, notices] = [el("header"), el("div", { id: "notices" })];
  const main = el(
    "main",
    {},
    notices,
    sections.map(({ node }) => node),
  );
  const bar = toolbar(
    runs,
    sections.map(({ link }) => link),
    view,
  );

  /** Changes parts of the address, as a step that Back undoes unless it is to `replace` the last. */
  function go(changes, { replace = false } = {}) {
    const address = { ...view.address, section: "", ...changes };
    // Another run's times may lie wholly outside a zoom.
    const stays = ([key]) => runOf(address) === view.run || !key.startsWith("zoom.");
    address.choices = Object.fromEntries(Object.entries(address.choices).filter(stays));
    if (document.getElementById(address.section)?.hidden) address.filter = "";
    if (main.contains(document.activeElement)) departures.set(location.hash, document.activeElement);
    writeAddress(address, replace);
    holdingPlace(main, (held) => show(address, held));
    visit(address.section);
  }

  /** Opens a result's detail, and drops a filter that would hide it. */
  function reveal(name, run = view.run) {
    const result = run.results.find((result) => result.name === name);
    const filter = result && view.matches(result) ? view.address.filter : "";
    go({ case: name, run: runs.length > 1 ? run.label : "", filter });
    visit("detail");
  }

  function sorting(key) {
    return {
      order: view.address[key],
      onSort: (order) => go({ [key]: order }),
      register: (sort) => sorters.set(key, sort),
    };
  }

  const runOf = (address) => runs.find(({ label }) => label === address.run) ?? runs.at(-1);

  function show(address, held = null) {
    const run = runOf(address);
    const rechosen = JSON.stringify(address.choices) !== JSON.stringify(current.choices);
    current = address;
    const changed = (key) => (key === "run" ? run !== view.run : address[key] !== view.address[key]);
    const stale = sections.filter(({ follows }) => rechosen || follows.some(changed));
    const resorted = [...sorters.keys()].filter(changed);
    const reselected = rechosen || ["run", "filter", "case"].some(changed);
    Object.assign(view, { address, run, matches: matcher(address.filter, searched) });
    view.results = run.results.filter(view.matches);
    for (const key of resorted) sorters.get(key)(address[key]);
    build(stale, held);
    if (reselected) view.showCase?.();
    settleTables();
  }

  function build(stale, held = null) {
    const { run, address } = view;
    const entries = entriesOf(run);
    const tally =
      address.filter.trim() && `${count(entries.filter(view.matches).length)} of ${count(entries.length)}`;
    bar.show(tally);
    fill(header, runHeader(view));
    fill(
      notices,
      address.run &&
        address.run !== run.label &&
        notice("warn", `This page has no run named “${address.run}”.`),
      tally && el("p.notice.plain.paper", {}, `Filtered by “${address.filter}”: ${tally}.`),
      runNotices(report.runs, run),
    );
    for (const { id, title, build, follows, node, link } of stale) {
      // The section being read stays, even if the filter empties it for a keystroke.
      const stays = id === "results" || (tally && node === held);
      const content = build(view) ?? (stays && nothingHere(view));
      const whose =
        report.runs.length > 1 && follows.includes("run") && el("span.quiet", {}, ` of ${run.label}`);
      node.hidden = link.hidden = !content;
      fill(node, content && [el("h2", {}, title, whose), content]);
    }
    hideTooltip();
    freeRemovedCharts();
  }

  function follow() {
    show(readAddress());
    if (wasVisited()) return departures.get(location.hash)?.focus({ preventScroll: true });
    writeAddress(view.address, true);
    visit(view.address.section || (view.address.case && "detail"));
  }

  document.body.prepend(header, bar, main, tooltip);
  addEventListener("popstate", follow);
  addEventListener("scroll", dropLeftSection);
  preparePrinting(() => {
    build(sections);
    view.showCase?.();
    settleTables();
  });
  follow();
}

/** Takes the keyboard along, so that Tab goes on from what is shown. */
function visit(id) {
  const node = document.getElementById(id);
  node?.scrollIntoView();
  node?.focus({ preventScroll: true });
}

/** Points to the failures and skips that do match, since those may be far up or down the page. */
function nothingHere({ run, matches, go }) {
  const found = ["failures", "skipped"].filter((kind) => run[kind].some(matches));
  const links = found.map((kind) => [" ", link(() => go({ section: kind }), `See the ${kind}.`)]);
  return note("Nothing here matches the filter.", links);
}

/** Runs `change`, and keeps the section or detail that is being read where it is on the screen. */
function holdingPlace(main, change) {
  const line = document.querySelector(".toolbar").getBoundingClientRect().bottom;
  const inSight = (node) => node.getBoundingClientRect().bottom > line + 40;
  const detail = document.getElementById("detail");
  const inDetail = detail && inSight(detail) && detail.getBoundingClientRect().top < line + 40;
  const held = inDetail ? detail : [...main.querySelectorAll("section")].find(inSight);
  const [section, top, scrolled] = [held?.closest("section"), held?.getBoundingClientRect().top, scrollY];
  main.style.minHeight = `${main.offsetHeight}px`; // Or the browser would scroll as the page shrinks.
  change(section);
  let target = scrolled;
  const node = held && (document.getElementById(held.id) ?? section);
  if (node && !node.hidden) {
    const now = node.getBoundingClientRect();
    target = scrollY + now.top - (top + now.height > line + 40 ? top : line + 8);
  }
  main.style.minHeight = `${Math.max(0, target + innerHeight - main.offsetTop)}px`;
  scrollTo(scrollX, target);
}

start(JSON.parse(document.getElementById("report-data").textContent));
