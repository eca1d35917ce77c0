// The bar that stays at the top: the sections, the filter, the run and the theme.

/** Its `show(tally)` brings it up to date with the view. */
function toolbar(runs, links, view) {
  let pending;
  let typing = false; // One spell of typing is one step for Back.
  function onInput() {
    clearTimeout(pending);
    pending = setTimeout(() => {
      pending = null;
      view.go({ filter: filter.value }, { replace: typing });
      typing = document.activeElement === filter;
    }, 120);
  }
  const filter = el("input", {
    id: "filter",
    type: "search",
    placeholder: "Filter  ( / )",
    autocomplete: "off",
    "aria-label": "Filter by name, axis, verdict, warning or kernel",
    oninput: onInput,
    onblur: () => (typing = false),
  });
  addEventListener("popstate", () => (typing = false));
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === filter || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    filter.focus({ preventScroll: true });
  });
  const labels = runs.map((run) => run.label);
  const run = chooser("Run shown", labels, 0, (position) => view.go({ run: labels[position] }));
  const shown = el("output", { for: "filter" });
  function show(tally) {
    if (!pending) filter.value = view.address.filter;
    run.selectedIndex = runs.indexOf(view.run);
    fill(shown, tally);
  }
  const controls = el("div.controls", {}, shown, filter, runs.length > 1 && run, themeButton());
  return Object.assign(el("div.toolbar", {}, el("nav", { "aria-label": "Sections" }, links), controls), {
    show,
  });
}
