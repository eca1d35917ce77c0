// Results against their card's ceilings: the roofline, and each result's share of the limit that binds it.
// Throughout the section a colour stands for a ceiling, and a symbol for a benchmark.

const bindingRoof = ({ ceiling, flops_dtype }) =>
  ceiling && (ceiling.bound === "memory" ? "memory" : (flops_dtype ?? "compute"));

function ceilingsSection(view) {
  const { run } = view;
  const shown = new Set(view.results);
  const roofNames = [
    ...new Set(["memory", ...run.results.map((r) => r.ceiling?.compute && (r.flops_dtype ?? "compute"))]),
  ].filter(Boolean);
  const toneOf = (roof) => (roofNames.includes(roof) ? seriesStyle(roofNames.indexOf(roof)).tone : "neutral");
  const cards = [
    ...run.rooflines.map((roofline) => rooflineCard(roofline, shown, toneOf, view)),
    shareCard(view, toneOf),
  ].filter(Boolean);
  if (!cards.length) return null;
  const absent = run.off_roofline.map(([reason, positions]) => {
    const names = positions
      .map((at) => run.results[at])
      .filter((result) => shown.has(result))
      .map(({ name }) => name);
    return nameList(`On no roofline, ${reason}`, "plain", names);
  });
  return [el("div.grid", {}, cards), absent];
}

function rooflineCard({ gpu, roofs, points }, shown, toneOf, view) {
  points = points.map(({ position, intensity }) => ({ intensity, result: view.run.results[position] }));
  const series = [...groupBy(points, ({ result }) => result.benchmark)]
    .map(([name, all], place) => ({
      name,
      ...seriesStyle(place),
      tone: "text",
      points: all.filter(({ result }) => shown.has(result)),
    }))
    .filter(({ points }) => points.length);
  if (!series.length) return null;
  const key = `Roofline of ${gpu}`;
  const figure = (lines, width) => rooflineFigure(roofs, points, lines, toneOf, view, width);
  const legend = roofs.map(({ name, per_second, source }) =>
    el(
      "li",
      {},
      el("span", {
        style: { borderTop: `3px ${source === "measured" ? "solid" : "dashed"} var(--${toneOf(name)})` },
      }),
      `${name} ${quantity(per_second, name === "memory" ? "B/s" : "FLOP/s")}, ${source}`,
    ),
  );
  const drawn = series.reduce((sum, { points }) => sum + points.length, 0);
  return card(
    ["Roofline", el("span.quiet", {}, ` of ${gpu}`)],
    el("small", {}, `${count(drawn)} of ${plural(shown.size, "result")}`),
    seriesChart({ key, label: key, height: 380, series }, figure),
    el("ul.roofs", {}, legend),
    note("A point has the colour of the ceiling that binds it."),
  );
}

/** The axes hold `all` the points, so that they stay put under a filter. */
function rooflineFigure(roofs, all, series, toneOf, view, width) {
  const memory = roofs.find(({ name }) => name === "memory");
  const compute = roofs.filter((roof) => roof !== memory);
  const ridges = memory ? compute.map((roof) => roof.per_second / memory.per_second) : [];
  const [least, most] = extent([...all.map((point) => point.intensity), ...ridges]);
  const [left, right] = [least / 3, most * 4];
  const line = (x, y, { name, source }) => ({
    x,
    y,
    mode: "lines",
    line: { color: color(toneOf(name)), width: 2, dash: source === "measured" ? "solid" : "dash" },
  });
  const label = (x, y, named) => ({
    ...topLabel(Math.log10(x), "", "right"),
    text: named
      .map(({ name }) => `<span style="color:${color(toneOf(name))}">${inert(name)}</span>`)
      .join(", "),
    y: Math.log10(y),
    yref: "y",
  });
  const lines = compute.map((roof, i) =>
    line([ridges[i] ?? left, right], [roof.per_second, roof.per_second], roof),
  );
  // Roofs at nearly one height, as those of float16 and bfloat16 are, share a label. They come highest first.
  let highest = Infinity;
  const levels = groupBy(compute, ({ per_second }) =>
    per_second < highest / 1.5 ? (highest = per_second) : highest,
  );
  const annotations = [...levels].map(([height, near]) => label(right, height, near));
  if (memory) {
    const end = ridges.length ? extent(ridges)[1] : right;
    lines.push(line([left, end], [left * memory.per_second, end * memory.per_second], memory));
    annotations.push({ ...label(left, left * memory.per_second, [memory]), xanchor: "left", yanchor: "top" });
  }
  const dots = series.map(({ points, symbol }) => ({
    x: points.map((point) => point.intensity),
    y: points.map(({ result }) => result.flops_per_second),
    mode: "markers",
    marker: {
      symbol,
      color: points.map(({ result }) => color(toneOf(bindingRoof(result)))),
      size: points.length > 100 ? 6 : 9,
      opacity: 0.85,
    },
    customdata: points.map(({ result, intensity }) => ({
      lines: [
        result.name,
        `${quantity(result.flops_per_second, "FLOP/s")} at ${trimmed(intensity)} FLOP/B`,
        result.ceiling && `${percent(result.ceiling.percent)} of the ${bindingRoof(result)} ceiling`,
      ],
      open: () => view.reveal(result.name),
    })),
  }));
  const heights = [...lines.flatMap((line) => line.y), ...all.map(({ result }) => result.flops_per_second)];
  const [bottom, top] = extent(heights).map(Math.log10);
  const layout = {
    xaxis: {
      ...logAxis("Arithmetic intensity (FLOP/B)", [left, right], trimmed, width / 80),
      range: [left, right].map(Math.log10),
    },
    yaxis: unitAxis("", heights, "FLOP/s", { log: true, range: [bottom - 0.3, top + 0.35] }).axis,
    annotations,
  };
  return { data: [...lines, ...dots], layout };
}

function shareCard(view, toneOf) {
  const bars = view.results
    .filter((result) => result.ceiling?.[result.ceiling.bound])
    .toSorted((a, b) => b.ceiling.percent - a.ceiling.percent)
    .map((result) => ({
      name: result.name,
      value: result.ceiling.percent,
      text: percent(result.ceiling.percent),
      small: `of ${bindingRoof(result)}`,
      tone: toneOf(bindingRoof(result)),
      open: () => view.reveal(result.name),
    }));
  if (!bars.length) return null;
  const tally = el("small", {}, `${count(bars.length)} of ${plural(view.results.length, "result")}`);
  const list = barList(bars, { key: "shares", mark: 100 });
  return card("Share of the ceiling that binds", tally, list, note("The dotted line is the ceiling."));
}
