// The tooltip of a chart's point. Plotly's own is cut off at the chart's edge; this one stays on the screen.

const tooltip = el("div", { id: "tooltip", role: "tooltip", hidden: "" });
const isTouch = () => matchMedia("(pointer: coarse)").matches;

function showTooltip({ lines, open }, { clientX, clientY }) {
  const [title, ...rest] = lines.filter(Boolean);
  function onclick() {
    hideTooltip();
    open();
  }
  fill(
    tooltip,
    el("strong", {}, title),
    rest.map((line) => el("div", {}, line)),
    open && isTouch() && link(onclick, "Open its detail"),
  );
  Object.assign(tooltip.style, { left: 0, top: 0 });
  tooltip.hidden = false;
  const { width, height } = tooltip.getBoundingClientRect();
  const within = (start, size, room) => `${Math.max(8, Math.min(start, room - size - 8))}px`;
  const top = clientY + 16 + height > innerHeight ? clientY - 16 - height : clientY + 16;
  tooltip.style.left = within(clientX - width / 2, width, document.documentElement.clientWidth);
  tooltip.style.top = within(top, height, innerHeight);
}

function hideTooltip() {
  tooltip.hidden = true;
}

/** A click opens a point. A finger cannot hover, so a tap shows the tooltip, which has a link. */
function pickPoint(point, event) {
  if (isTouch()) return showTooltip(point, event.changedTouches?.[0] ?? event);
  hideTooltip();
  point.open?.();
}

addEventListener("scroll", () => isTouch() && hideTooltip());
addEventListener("pointerdown", ({ target }) => tooltip.contains(target) || hideTooltip());
