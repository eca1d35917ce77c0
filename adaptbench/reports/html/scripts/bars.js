// Horizontal bars, a page at a time. Name and value sit above each bar, where they have the whole width.

const BARS_A_PAGE = 10;

/** A bar is {name, value, text, lines, tone, ends?, pick?}; `mark` draws a dotted line at that value. */
function barChart(bars, { title, unit, noun, mark = null, onPick = null }) {
  const holder = el("div");
  const end = Math.max(extent(bars.map((bar) => Math.min(bar.ends?.[1] ?? bar.value, 2 * bar.value)))[1], mark ?? 0) || 1;

  function figure(page, width) {
    const x = unitAxis(title, [end], unit, { fixedrange: true });
    const trace = {
      type: "bar",
      orientation: "h",
      x: page.map((bar) => x.at(bar.value)),
      y: page.map((_, i) => i),
      error_x: errorBars(
        page.map((bar) => x.at(bar.value)),
        page.map((bar) => bar.ends?.map((end) => x.at(end))),
        "text",
      ),
      width: 0.32,
      marker: { color: page.map((bar) => color(bar.tone)) },
      hovertext: page.map((bar) => hover(bar.name, bar.text, ...bar.lines)),
      hoverinfo: "text",
      customdata: page.map((bar) => bar.pick),
    };
    const above = (i, side, text) => ({
      x: side === "left" ? 0 : 1,
      xref: "paper",
      xanchor: side,
      y: i - 0.16,
      yanchor: "bottom",
      text,
      showarrow: false,
      bgcolor: color("card"),
      font: { color: color("text") },
    });
    const labels = page.flatMap((bar, i) => [
      above(i, "left", inert(shortened(bar.name, Math.floor(width / 6.9) - bar.text.length - 6))),
      above(i, "right", `<b>${inert(bar.text)}</b>`),
    ]);
    const layout = {
      xaxis: { ...x.axis, range: [0, x.at(end) * 1.02] },
      yaxis: { visible: false, fixedrange: true, range: [page.length - 0.6, -0.7] },
      annotations: labels,
      shapes: mark == null ? [] : [rule("x", x.at(mark), "text", "dot")],
      margin: { l: 6, r: 12, t: 4, b: 44 },
    };
    return { data: [trace], layout };
  }

  const buttons = pager(bars, BARS_A_PAGE, noun, (page) => {
    const label = `${title}: ${page.map((bar) => `${bar.name}, ${bar.text}`).join("; ")}`;
    fill(
      holder,
      chart(label, 52 + 38 * page.length, (width) => figure(page, width), onPick),
    );
  });
  return [buttons, holder];
}

/** A grid of cards, made a page at a time. */
function cardGrid(items, cardOf, size = 12) {
  if (!items.length) return null;
  const grid = el("div.grid");
  return [pager(items, size, "charts", (page) => fill(grid, page.map(cardOf))), grid];
}
