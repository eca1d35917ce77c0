// Speed-up over baselines, and energy: a card of bars for each benchmark that has them.

function benchmarkBars(view, wanted, barOf, options) {
  const onPick = (position) => view.reveal(view.run.results[position]);
  return cardGrid(
    [...groupBy(view.results.filter(wanted), (result) => result.benchmark)],
    ([benchmark, results]) => {
      const axesOf = ({ name }) =>
        name.startsWith(`${benchmark}, `) ? name.slice(benchmark.length + 2) : name;
      const bars = results.map((result) => ({
        name: axesOf(result),
        pick: result.position,
        ...barOf(result),
      }));
      return card(
        [benchmark, hostBadge(results[0])],
        null,
        barChart(bars, { ...options, noun: "results", onPick }),
      );
    },
  );
}

function speedupSection(view) {
  return benchmarkBars(
    view,
    (result) => result.speedup != null && result.baseline !== result.name,
    ({ speedup, speedup_ci95, baseline, loop_speedup, remarks = {} }) => ({
      value: speedup,
      ends: speedup_ci95,
      text: times(speedup) + (remarks.loop_secs ? ` (${times(loop_speedup)} in a loop)` : ""),
      lines: [`over ${baseline}`, speedup_ci95 && `95%: ${interval(speedup_ci95, times)}`, ...Object.values(remarks)],
      tone: speedup >= 1 ? "accent" : "neutral",
    }),
    { title: "Speed-up over the baseline", unit: "×", mark: 1 },
  );
}

function energySection(view) {
  return benchmarkBars(
    view,
    (result) => result.energy,
    ({ energy }) => ({
      value: energy.joules_per_call,
      text: quantity(energy.joules_per_call, "J"),
      lines: [
        `${quantity(energy.joules_per_call_above_idle, "J")} above idle`,
        `${trimmed(energy.power_watts)} W, idle ${trimmed(energy.idle_power_watts)} W`,
      ],
      tone: "series-3",
    }),
    { title: "Energy per call", unit: "J" },
  );
}
