// Speed-up over baselines, and energy: a card of bars for each benchmark that has them.

const axesOf = ({ name, benchmark }) =>
  name.startsWith(`${benchmark}, `) ? name.slice(benchmark.length + 2) : name;

function benchmarkBars(view, { key, about, wanted, mark }, barOf) {
  const groups = [...groupBy(view.results.filter(wanted), (result) => result.benchmark)];
  const grid = cardGrid(key, groups, ([benchmark, results]) => {
    const bars = results.map((result) => ({
      name: axesOf(result),
      open: () => view.reveal(result.name),
      ...barOf(result),
    }));
    return card(
      [benchmark, hostBadge(results[0])],
      null,
      barList(bars, { key: `${key} ${benchmark}`, mark }),
    );
  });
  return grid && [note(about), grid];
}

function speedupSection(view) {
  const options = {
    key: "speed-up",
    about:
      "The baseline's time over each result's, with its 95% interval; an arrow marks one that goes on. " +
      "The dotted line is the baseline.",
    wanted: (result) => result.speedup != null && result.baseline !== result.name,
    mark: 1,
  };
  return benchmarkBars(
    view,
    options,
    ({ speedup, speedup_ci95, speedup_plus_minus, loop_speedup, remarks }) => ({
      value: speedup,
      ends: speedup_ci95,
      text: times(speedup),
      small: [speedup_plus_minus, remarks?.loop_secs && `${times(loop_speedup)} in a loop`]
        .filter(Boolean)
        .join(", "),
      tone: speedup >= 1 ? "accent" : "neutral",
    }),
  );
}

function energySection(view) {
  const options = { key: "energy", about: "Energy per call.", wanted: (result) => result.energy };
  return benchmarkBars(view, options, ({ energy }) => ({
    value: energy.joules_per_call,
    text: quantity(energy.joules_per_call, "J"),
    small: `at ${trimmed(energy.power_watts)} W`,
    tone: "accent",
  }));
}
