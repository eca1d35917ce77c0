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
function chooser(label, labels, first, onChoose) {
  const select = el(
    "select",
    { "aria-label": label, onchange: () => onChoose(select.selectedIndex) },
    labels.map((text) => el("option", {}, text)),
  );
  select.selectedIndex = first;
  return select;
}

const link = (onclick, ...children) => el("button.link", { type: "button", onclick }, ...children);
const bullets = (lines) =>
  lines.length > 0 &&
  el(
    "ul",
    {},
    lines.map((line) => el("li", {}, line)),
  );
const meter = (percent) =>
  el("span.meter", {}, el("span", { style: { width: `${Math.min(100, percent)}%` } }));

/** A <details> that stays as the reader left it. The key may be a whole log, so the address gets a hash of it. */
function fold(key, open, summary, ...children) {
  const hash = [...key].reduce((sum, letter) => (Math.imul(sum, 31) + letter.codePointAt(0)) >>> 0, 0);
  const choice = `fold.${hash.toString(36)}`;
  function onclick() {
    choose(choice, node.open === open && (open ? "closed" : "open"), node);
  }
  const isOpen = chosen(choice) ? chosen(choice) === "open" : open;
  const node = el("details", { open: isOpen ? "" : null }, el("summary", { onclick }, summary), ...children);
  return node;
}

/** Paper has no use for the button, and gets what is behind it. */
const unfolding = (key, button, content) => (isPrinting() ? content : fold(key, false, button, content));

/** The whole of a list that a sentence has cut short with "and 2 more". */
const wholeList = (all) => all && unfolding(all.join(), `Show all ${count(all.length)}`, bullets(all));
const sentence = ({ text, all }) => [text, wholeList(all)];

function nameList(title, tone, names, total = names.length) {
  if (!names.length) return null;
  const node = fold(title, names.length <= 5 || isPrinting(), `${title}: ${count(total)}`, bullets(names));
  node.classList.add("notice", tone);
  return node;
}

/**
 * Calls `show` with one page of the items at a time, and returns the buttons if there are several pages.
 * Paper has no buttons, so it gets up to `printed` items at once.
 */
function pager({ key, items, size, noun, printed = Infinity }, show) {
  if (isPrinting()) size = Math.max(size, Math.min(printed, items.length));
  const pages = Math.ceil(items.length / size) || 1;
  const position = el("span", { "aria-live": "polite" });
  let page = Math.max(0, Math.min(parseInt(chosen(`page.${key}`)) || 1, pages) - 1);
  function draw() {
    const first = page * size;
    const part = items.slice(first, first + size);
    fill(position, `${count(first + 1)}–${count(first + part.length)} of ${count(items.length)} ${noun}`);
    show(part);
  }
  function button(text, label, step) {
    function onclick() {
      page = (page + step + pages) % pages;
      choose(`page.${key}`, page > 0 && page + 1, position);
      draw();
    }
    return el("button", { type: "button", "aria-label": `${label} ${noun}`, onclick }, text);
  }
  draw();
  return pages > 1 && el("div.pager", {}, position, button("‹", "Previous", -1), button("›", "Next", 1));
}

/** A grid of cards, made a page at a time. */
function cardGrid(key, items, cardOf, size = 12) {
  if (!items.length) return null;
  const grid = el("div.grid");
  const options = { key, items, size, noun: "charts", printed: MOST_PRINTED_CHARTS };
  return [pager(options, (page) => fill(grid, page.map(cardOf))), grid];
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
