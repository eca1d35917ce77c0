// Results against their card's ceilings: the roofline, and each result's share of the limit that binds it.

function ceilingsSection(view) {
  const kept = new Set(view.results);
  const onPick = (position) => view.reveal(view.run.results[position]);
  const rooflines = view.run.rooflines
    .map((roofline) => ({
      ...roofline,
      points: roofline.points
        .map((point) => ({ ...point, result: view.run.results[point.position] }))
        .filter(({ result }) => kept.has(result)),
    }))
    .filter(({ points }) => points.length);
  const cards = [
    ...rooflines.map((roofline) => rooflineCard(roofline, onPick)),
    shareCard(view, onPick),
  ].filter(Boolean);
  return cards.length ? el("div.grid", {}, cards) : null;
}

function rooflineCard(roofline, onPick) {
  const holder = el("div");
  const seriesOf = ({ result }) => [result.benchmark, result.flops_dtype].filter(Boolean).join(", ");
  const groups = [...groupBy(roofline.points, seriesOf)];
  const buttons = pager(groups, SERIES_COLORS, "series", (page) => {
    const figure = (isShown, width) =>
      rooflineFigure(
        roofline,
        page.map(([, points], i) => (isShown(i) ? points : [])),
        width,
      );
    fill(
      holder,
      seriesChart(
        `Roofline of ${roofline.gpu}`,
        380,
        page.map(([name]) => name),
        figure,
        onPick,
      ),
    );
  });
  const ceilings = [
    roofline.memory && `memory ${quantity(roofline.memory.per_second, "B/s")} (${roofline.memory.source})`,
    ...roofline.compute.map(
      (roof) => `${roof.dtype} ${quantity(roof.per_second, "FLOP/s")} (${roof.source})`,
    ),
  ];
  return card(
    ["Roofline", el("span.quiet", {}, ` of ${roofline.gpu}`)],
    null,
    holder,
    buttons,
    note(`Ceilings: ${ceilings.filter(Boolean).join("; ")}. A point needs both bytes and FLOPs declared.`),
  );
}

function rooflineFigure({ memory, compute, points }, groups, width) {
  const ridges = memory ? compute.map((roof) => roof.per_second / memory.per_second) : [];
  const [least, most] = extent([...points.map((point) => point.intensity), ...ridges]);
  const [left, right] = [least / 3, most * 4];
  const roof = (x, y, limit) => ({
    x,
    y,
    mode: "lines",
    line: { color: color("muted"), width: 2, dash: limit.source === "measured" ? "solid" : "dash" },
    hoverinfo: "skip",
  });
  const label = (x, y, text, xanchor) => ({
    ...topLabel(Math.log10(x), text, xanchor),
    y: Math.log10(y),
    yref: "y",
  });
  const roofs = compute.map((limit, i) =>
    roof([ridges[i] ?? left, right], [limit.per_second, limit.per_second], limit),
  );
  // Types that share a rate, as float16 and bfloat16 do, share a label.
  const annotations = [
    ...groupBy(compute, (limit) => `${Math.round(Math.log(limit.per_second) * 3)} ${limit.source}`).values(),
  ].map((near) =>
    label(
      right,
      extent(near.map((limit) => limit.per_second))[1],
      `${near.map((limit) => limit.dtype).join(", ")} (${near[0].source})`,
      "right",
    ),
  );
  if (memory) {
    const end = ridges.length ? extent(ridges)[1] : right;
    const upper = left ** 0.15 * end ** 0.85;
    roofs.push(roof([left, end], [left * memory.per_second, end * memory.per_second], memory));
    annotations.push(label(upper, upper * memory.per_second, `memory (${memory.source})`, "right"));
  }
  const dots = groups.map((group, i) => ({
    x: group.map((point) => point.intensity),
    y: group.map(({ result }) => result.flops_per_second),
    mode: "markers",
    marker: { ...seriesMarker(i, group.length > 100 ? 6 : 9), opacity: 0.85 },
    hovertext: group.map(({ result, intensity }) =>
      hover(
        result.name,
        `${quantity(result.flops_per_second, "FLOP/s")} at ${trimmed(intensity)} FLOP/B`,
        result.ceiling && `${percent(result.ceiling.percent)} of the ${result.ceiling.bound} ceiling`,
      ),
    ),
    hoverinfo: "text",
    customdata: group.map((point) => point.position),
  }));
  const heights = [
    ...roofs.flatMap((line) => line.y),
    ...points.map(({ result }) => result.flops_per_second),
  ];
  const [bottom, top] = extent(heights).map(Math.log10);
  const layout = {
    xaxis: {
      ...logAxis("Arithmetic intensity (FLOP/B)", [left, right], trimmed, width / 80),
      range: [left, right].map(Math.log10),
    },
    yaxis: unitAxis("", heights, "FLOP/s", { log: true, range: [bottom - 0.15, top + 0.35] }).axis,
    annotations,
  };
  return { data: [...roofs, ...dots], layout };
}

function shareCard(view, onPick) {
  const bars = view.results
    .filter((result) => result.ceiling?.[result.ceiling.bound])
    .toSorted((a, b) => b.ceiling.percent - a.ceiling.percent)
    .map(({ name, position, ceiling }) => ({
      name,
      value: ceiling.percent,
      text: `${percent(ceiling.percent)} ${ceiling.bound}`,
      lines: [limitText(ceiling[ceiling.bound], ceiling.bound === "memory" ? "B/s" : "FLOP/s")],
      tone: ceiling.bound === "memory" ? "series-0" : "series-1",
      pick: position,
    }));
  if (!bars.length) return null;
  return card(
    "Share of the ceiling that binds",
    null,
    barChart(bars, { title: "Share", unit: "%", noun: "results", mark: 100, onPick }),
  );
}
