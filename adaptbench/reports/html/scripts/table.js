// A sortable table that adds rows as they are scrolled to, so that thousands cost no more than a screenful.

const ROWS_AT_A_TIME = 200;

/**
 * A column is {title, value(row), show?(row), text?}; one with no value in any of `all` is left out.
 * `order` ({title, descending}) is the caller's, so that it outlasts a change of filter.
 * With `onSelect`, one row is the selected one, and a click or the arrow keys move the selection.
 */
function table({ label, columns, rows, all = rows, order, selected, onSelect }) {
  columns = columns.filter((column) => all.some((row) => column.value(row) != null));
  const body = el("tbody", { onkeydown: onKey });
  const heads = columns.map((column) =>
    el(
      column.text ? "th" : "th.number",
      { scope: "col" },
      el("button", { type: "button", onclick: () => sortBy(column) }, column.title),
    ),
  );
  const more = el("button.more", {
    type: "button",
    onclick: () => extend(body.rows.length + ROWS_AT_A_TIME),
  });
  const box = el(
    "div.table-box",
    { role: "region", "aria-label": label, tabindex: onSelect ? null : 0, onscroll: onScroll },
    el("table", {}, el("thead", {}, el("tr", {}, heads)), body),
    more,
  );
  let sorted = rows;

  function onScroll() {
    if (box.scrollHeight - box.scrollTop < 2 * box.clientHeight) extend(body.rows.length + ROWS_AT_A_TIME);
  }

  function sortBy(column) {
    // Ascending, descending, then the run's own order again.
    const again = order.title === column.title;
    Object.assign(
      order,
      again && order.descending ? { title: null } : { title: column.title, descending: again },
    );
    arrange();
    box.scrollTop = 0;
  }

  function arrange() {
    const column = columns.find(({ title }) => title === order.title);
    sorted = column ? rows.toSorted(comparator(column.value, order.descending ? -1 : 1)) : rows;
    const direction = order.descending ? "descending" : "ascending";
    heads.forEach((head, i) => head.setAttribute("aria-sort", columns[i] === column ? direction : "none"));
    fill(body);
    extend(ROWS_AT_A_TIME);
    mark();
  }

  function extend(length) {
    body.append(...sorted.slice(body.rows.length, length).map(rowOf));
    more.hidden = body.rows.length === sorted.length;
    fill(more, `Show more (${count(sorted.length - body.rows.length)} left)`);
  }

  function rowOf(row) {
    const cells = columns.map((column, i) => {
      const content = (column.show ?? column.value)(row);
      if (i > 0) return el(column.text ? "td" : "td.number", {}, content);
      return el("td.name", {}, onSelect ? el("button", { type: "button", tabindex: -1 }, content) : content);
    });
    return el("tr", onSelect ? { onclick: () => select(row, true) } : {}, cells);
  }

  /** Marks the selected row, which is the table's one tab stop. */
  function mark() {
    if (!onSelect || !sorted.length) return;
    body.querySelector("[aria-current]")?.removeAttribute("aria-current");
    body.querySelector("[tabindex='0']")?.setAttribute("tabindex", -1);
    const line = body.rows[sorted.indexOf(selected)];
    line?.setAttribute("aria-current", "true");
    (line ?? body.rows[0]).querySelector("button").tabIndex = 0;
  }

  function select(row, focus) {
    selected = row;
    extend(sorted.indexOf(row) + 2);
    mark();
    const line = body.rows[sorted.indexOf(row)];
    if (focus) line.querySelector("button").focus({ preventScroll: true });
    line.scrollIntoView({ block: "nearest" });
    onSelect(row);
  }

  function onKey(event) {
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, Home: -Infinity, End: Infinity }[
      event.key
    ];
    if (!onSelect || !step) return;
    event.preventDefault();
    const from = event.target.closest("tr").sectionRowIndex;
    select(sorted[Math.max(0, Math.min(sorted.length - 1, from + step))], true);
  }

  box.classList.toggle("selectable", Boolean(onSelect));
  arrange();
  return Object.assign(box, { selectRow: (row) => select(row, true) });
}

/** Blanks come last in either direction. */
function comparator(value, sign) {
  return (first, second) => {
    const [a, b] = [value(first), value(second)];
    if (a == null || b == null) return (a == null) - (b == null);
    return sign * (typeof a === "string" ? collator.compare(a, b) : a - b);
  };
}
