// Horizontal bars, a page at a time. They are plain elements, so that no name is ever cut.

/** Makes the parts of a track whose right edge stands for `end`. */
const trackSpan = (end) => (kind, from, to, tone) =>
  el(`span.${kind}`, {
    style: {
      left: `${(100 * from) / end}%`,
      width: `${(100 * (to - from)) / end}%`,
      background: tone ? `var(--${tone})` : "",
    },
  });

/** A bar is {name, value, text, small?, tone, ends?, open?}; `mark` draws a dotted line at that value. */
function barList(bars, { key, mark = null, size = 10, noun = "results" }) {
  const reach = (bar) => Math.min(bar.ends?.[1] ?? bar.value, MOST_REACH * bar.value);
  let end; // Each page has its own scale, or one very long bar would flatten all the others.
  const span = (...place) => trackSpan(end)(...place);
  const item = ({ name, value, text, small, tone, ends, open }) =>
    el(
      "li",
      {},
      open ? link(open, name) : el("span", {}, name),
      el("span.value", {}, el("strong", {}, text), small && el("small", {}, ` ${small}`)),
      el(
        "div.track",
        { "aria-hidden": "true" },
        span("bar", 0, value, tone),
        ends && span(ends[1] > end ? "whisker.cut" : "whisker", ends[0], Math.min(ends[1], end)),
        mark != null && span("mark", mark, mark),
      ),
    );
  const list = el("ul.bars");
  function show(page) {
    end = 1.02 * Math.max(extent(page.map(reach))[1], mark ?? 0) || 1;
    fill(list, page.map(item));
  }
  return [list, pager({ key, items: bars, size, noun }, show)];
}
