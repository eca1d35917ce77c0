// Building elements. Strings only ever become text nodes, so nothing in a result file can be markup.

/** An element from "tag.class.class", attributes (with `on…` as listeners) and children; empty children are left out. */
function el(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else if (key === "style") Object.assign(node.style, value);
    else if (value != null) node.setAttribute(key, value);
  }
  return fill(node, ...children);
}

function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

const badge = (text, tone = "plain", title = null) => el(`span.badge.${tone}`, { title }, text);
const note = (...children) => el("p.note", {}, ...children);
const notice = (tone, ...children) => el(`div.notice.${tone}`, { role: "note" }, ...children);

function card(title, controls, ...children) {
  return el("div.card", {}, el("div.card-head", {}, el("h3", {}, title), controls), ...children);
}

/** A list of [label, value] pairs, without those that have no value. */
function factList(title, pairs) {
  const known = pairs.filter(([, value]) => value != null && value !== false && value !== "");
  if (!known.length) return null;
  const items = known.map(([label, value]) => [el("dt", {}, label), el("dd", {}, value)]);
  return el("div.facts", {}, el("h4", {}, title), el("dl", {}, items));
}

/** A drop-down of labels that reports the chosen position. */
function chooser(label, labels, chosen, onChoose) {
  const select = el(
    "select",
    { "aria-label": label, onchange: () => onChoose(select.selectedIndex) },
    labels.map((text) => el("option", {}, text)),
  );
  select.selectedIndex = chosen;
  return select;
}

/** Calls `show` with one page of the items at a time, and returns the buttons if there are several pages. */
function pager(items, size, noun, show) {
  let first = 0;
  const position = el("span", { "aria-live": "polite" });
  const button = (text, label, step) =>
    el("button", { type: "button", "aria-label": `${label} ${noun}`, onclick: () => turn(step) }, text);
  function turn(step) {
    const pages = Math.ceil(items.length / size) || 1;
    first = ((first / size + step + pages) % pages) * size;
    const page = items.slice(first, first + size);
    fill(position, `${count(first + 1)}–${count(first + page.length)} of ${count(items.length)} ${noun}`);
    show(page);
  }
  turn(0);
  return items.length > size
    ? el("div.pager", {}, position, button("‹", "Previous", -1), button("›", "Next", 1))
    : null;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}
