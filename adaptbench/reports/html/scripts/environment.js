// Where and how the run was made.

function environmentSection({ run }) {
  const groups = run.environment.map(({ title, rows }) => factList(title, rows));
  const settings = factList("Settings", run.settings);
  if (!groups.some(Boolean) && !settings) return null;
  return el(
    "div.card",
    {},
    el("div.fact-grid.wide", {}, groups),
    settings &&
      el("div.settings", {}, fold("settings", false, `All ${count(run.settings.length)} settings`, settings)),
  );
}
