// Paper. The page is built again at a fixed width, in the light theme, with every row and every chart drawn.

// Of each section. A chart takes some 50 ms to draw, and the browser waits for them all.
const MOST_PRINTED_CHARTS = 48;

const isPrinting = () => document.documentElement.classList.contains("printing");

function preparePrinting(rebuild) {
  let scrolled;
  addEventListener("beforeprint", () => {
    if (!isPrinting()) scrolled = scrollY;
    document.documentElement.classList.add("printing");
    rebuild();
    for (const table of document.querySelectorAll("table"))
      table.style.zoom = Math.min(1, table.parentElement.clientWidth / table.offsetWidth);
    redrawCharts();
  });
  addEventListener("afterprint", () => {
    document.documentElement.classList.remove("printing");
    rebuild();
    scrollTo(0, scrolled);
  });
}
