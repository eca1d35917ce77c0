// A sortable table that adds rows as they are scrolled to, so that thousands cost no more than a screenful.

const ROWS_AT_A_TIME = 200;

/**
 * A column is {title, key?, value(row), show?(row), text?, ranks?}; one with no value in any of `all` is left
 * out. In the order of one that `ranks`, the rows that are `ranked_last` stay at the end.
 * An order is a column's key, with "-" before it for descending. With `onSort` the caller keeps the order, and
 * gets through `register` the function that applies one. With `onSelect(row, byKey)`, a click or the keys pick a row.
 * On a phone, a table that `stacks` has each row's name above its figures.
 */
function table({ label, columns, rows, all = rows, order, onSort, register, onSelect, stacks }) {
  order ??= chosen(`sort.${label}`) ?? "";
  columns = columns.filter((column) => all.some((row) => column.value(row) != null));
  const keyOf = ({ key, title }) => key ?? title.toLowerCase().replace(/\W+/g, "-");
  const body = el("tbody", { onkeydown: onKey });
  const heads = columns.map((column) =>
    el(
      column.text ? "th" : "th.number",
      { scope: "col" },
      el("button", { type: "button", onclick: () => sortBy(keyOf(column)) }, column.title),
    ),
  );
  const box = el(
    "div.table-box",
    { role: "region", "aria-label": label, tabindex: onSelect ? null : 0, onscroll: onScroll },
    el(onSelect ? "table.selectable" : "table", {}, el("thead", {}, el("tr", {}, heads)), body),
  );
  const hint = el("p.scroll-hint.screen");
  const frame = el(stacks ? "div.table.stacks" : "div.table", {}, box, hint);
  let sorted, selected;

  function onScroll() {
    if (box.scrollHeight - box.scrollTop < 2 * box.clientHeight) extend(body.rows.length + ROWS_AT_A_TIME);
    hintAtRest();
  }

  /** Says what is out of sight, since many systems draw no scroll bars. */
  function hintAtRest() {
    const { bottom } = box.getBoundingClientRect();
    const cut = [...body.rows].findIndex((line) => line.getBoundingClientRect().bottom > bottom + 2);
    const wider = box.scrollWidth - box.scrollLeft > box.clientWidth + 2;
    hint.hidden = box.scrollHeight <= box.clientHeight + 2 && box.scrollWidth <= box.clientWidth + 2;
    fill(
      hint,
      el(
        "span",
        {},
        cut < 0
          ? `${box.scrollTop > 2 ? "↑ The end of " : ""}${plural(rows.length, "row")}`
          : `↓ Scroll for ${count(rows.length - cut)} more of ${count(rows.length)} rows`,
      ),
      wider && el("span", {}, "More columns →"),
    );
  }

  function sortBy(key) {
    // Ascending, descending, then the table's own order again.
    const wanted = order === key ? `-${key}` : order === `-${key}` ? "" : key;
    if (!onSort) choose(`sort.${label}`, wanted, frame);
    (onSort ?? arrange)(wanted);
  }

  function arrange(wanted) {
    order = wanted;
    const column = columns.find((column) => [keyOf(column), `-${keyOf(column)}`].includes(order));
    const descending = column && order !== keyOf(column);
    sorted = column ? rows.toSorted(comparator(column.value, descending ? -1 : 1)) : rows;
    if (column?.ranks) sorted.sort((a, b) => Boolean(a.ranked_last) - Boolean(b.ranked_last));
    const direction = descending ? "descending" : "ascending";
    heads.forEach((head, i) => head.setAttribute("aria-sort", columns[i] === column ? direction : "none"));
    fill(body);
    extend(isPrinting() ? Infinity : ROWS_AT_A_TIME);
    box.scrollTop = 0;
    highlight();
  }

  function extend(length) {
    body.append(...sorted.slice(body.rows.length, length).map(rowOf));
  }

  function rowOf(row) {
    const cells = columns.map((column, i) => {
      const content = (column.show ?? column.value)(row);
      if (i > 0) return el(column.text ? "td" : "td.number", { "data-title": column.title }, content);
      return el(
        "td.name",
        {},
        onSelect ? el("button", { type: "button", tabindex: -1 }, content) : el("div", {}, content),
      );
    });
    return el("tr", onSelect ? { onclick: () => select(row, false) } : {}, cells);
  }

  /** The selected row is the table's one tab stop. */
  function highlight() {
    if (!onSelect || !sorted.length) return;
    body.querySelector("[aria-current]")?.removeAttribute("aria-current");
    body.querySelector("[tabindex='0']")?.setAttribute("tabindex", -1);
    const line = body.rows[sorted.indexOf(selected)];
    line?.setAttribute("aria-current", "true");
    (line ?? body.rows[0]).querySelector("button").tabIndex = 0;
  }

  /** Selects a row, and scrolls the box to it, but not the page. */
  function mark(row) {
    selected = row;
    extend(sorted.indexOf(row) + 2);
    highlight();
    const line = body.rows[sorted.indexOf(row)];
    const least = line.offsetTop + line.offsetHeight - box.clientHeight;
    box.scrollTop = Math.min(Math.max(box.scrollTop, least), line.offsetTop - heads[0].offsetHeight);
    return line;
  }

  function select(row, byKey) {
    mark(row).querySelector("button").focus({ preventScroll: !byKey });
    onSelect(row, byKey);
  }

  function onKey(event) {
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, Home: -Infinity, End: Infinity }[
      event.key
    ];
    if (!onSelect || !step || event.altKey) return;
    event.preventDefault();
    const from = event.target.closest("tr").sectionRowIndex;
    select(sorted[Math.max(0, Math.min(sorted.length - 1, from + step))], true);
  }

  arrange(order);
  register?.(arrange);
  new ResizeObserver(hintAtRest).observe(box);
  return Object.assign(frame, { mark, hintAtRest });
}

/** A column of numbers, each written by `format`. */
function figureColumn(title, value, format) {
  return { title, value, show: (row) => maybe(format)(value(row)) };
}

/** A hint takes room, so new tables get theirs before the page's height is relied on. */
function settleTables() {
  for (const frame of document.querySelectorAll(".table")) frame.hintAtRest();
}

/** Blanks come last in either direction. */
function comparator(value, sign) {
  return (first, second) => {
    const [a, b] = [value(first), value(second)];
    if (a == null || b == null) return (a == null) - (b == null);
    return sign * (typeof a === "number" && typeof b === "number" ? a - b : collator.compare(a, b));
  };
}
