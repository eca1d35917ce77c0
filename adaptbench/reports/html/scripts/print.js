// Paper. The page is built again at a fixed width, in the light theme, with every row and every chart drawn.

// Of each section. A chart takes some 50 ms to draw, and the browser waits for them all.
const MOST_PRINTED_CHARTS = 48;

const isPrinting = () => document.documentElement.classList.contains("printing");

/** Columns that do not fit go to further tables, each with the names again. Smaller type would not be legible. */
function splitToFit(table) {
  const right = table.parentElement.getBoundingClientRect().right + 1;
  const heads = [...table.rows[0].cells];
  const first = heads.findIndex((head, i) => i > 1 && head.getBoundingClientRect().right > right);
  if (first < 0) return;
  const rest = table.cloneNode(true);
  for (const row of table.rows) while (row.cells.length > first) row.deleteCell(first);
  for (const row of rest.rows) for (let i = 1; i < first; i++) row.deleteCell(1);
  for (const row of [...rest.tBodies[0].rows]) {
    if (![...row.cells].slice(1).some((cell) => cell.textContent)) row.remove();
  }
  table.after(rest);
  splitToFit(rest);
}

function preparePrinting(rebuild) {
  let scrolled;
  addEventListener("beforeprint", () => {
    if (!isPrinting()) scrolled = scrollY;
    document.documentElement.classList.add("printing");
    rebuild();
    document.querySelectorAll("table").forEach(splitToFit);
    redrawCharts();
  });
  addEventListener("afterprint", () => {
    document.documentElement.classList.remove("printing");
    rebuild();
    scrollTo(0, scrolled);
  });
}
