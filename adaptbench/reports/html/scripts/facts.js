// One result's record as labelled lists. What was not measured is left out.

const CACHE_MODES = {
  read: "cleared by a read sweep",
  write: "cleared by a write",
  hot: "hot",
  rotate: "rotated buffers",
};

// What a call costs besides its time: the record's key, a title and a format.
const COSTS = [
  ["loop_secs", "In a loop", (secs) => time(secs)],
  ["host_secs", "Host time", (secs) => time(secs)],
  ["writeback_secs", "Write-back", (secs) => time(secs)],
  ["peak_memory_bytes", "Peak memory", (n) => byteSize(n)],
  ["first_call_secs", "First call", (secs) => time(secs)],
];
const remarksOf = (result) => Object.values(result.remarks ?? {});

const errorText = maybe((value) =>
  value && value < 1e-3 ? rounded(value, "toExponential", 2) : trimmed(value),
);
const yesNo = maybe((value) => (value ? "yes" : "no"));
const spread = maybe(({ min, median, max }, unit) => {
  const [low, middle, high] = [min, median, max].map((value) => rounded(value, "toFixed", 0));
  return `${middle} ${unit}` + (low === high ? "" : ` (${low} to ${high})`);
});
const limitText = maybe(
  (limit, unit) => `${percent(limit.percent)} of ${quantity(limit.per_second, unit)}, ${limit.source}`,
);

function bandText(band) {
  if (!band || (band.min == null && band.max == null)) return null;
  const ends = [
    band.min != null && `from ${trimmed(band.min)}`,
    band.max != null && `up to ${trimmed(band.max)}`,
  ];
  return `${ends.filter(Boolean).join(" ")} °C, ${band.learned ? "learned" : "set"}`;
}

function resultFacts(r) {
  const {
    time_secs: t = {},
    calls = {},
    method = {},
    telemetry = {},
    ceiling = {},
    counters = {},
    correction,
    energy,
    repeats,
  } = r;
  const ifAny = (value, format) => (value ? format(value) : null);
  const range = (secs) => secs?.length > 1 && interval(extent(secs), time);
  const { start, end } = r.gpu_temp_celsius ?? {};
  return [
    factList("Time per call", [
      ["95% interval", interval(t.ci95, time)],
      ["Quartiles", t.q1 != null && t.q3 != null && interval([t.q1, t.q3], time)],
      ["Range", t.min != null && t.max != null && interval([t.min, t.max], time)],
      ["Mean", time(t.mean)],
      ["Noise", percent(r.noise_percent)],
      ["Raw median", time(correction?.raw_median_secs)],
      [
        "Subtracted",
        correction &&
          `${time(correction.subtracted_secs)} ± ${quantity(correction.uncertainty_secs, "s", 2, trimmed)}`,
      ],
      ["Rounds' medians", repeats?.rounds > repeats?.processes && range(repeats.round_medians_secs.flat())],
      ["Processes' medians", range(repeats?.medians_secs)],
    ]),
    factList("Other costs", [
      ...COSTS.map(([key, title, format]) => [title, format(r[key])]),
      ["Against the baseline", remarksOf(r).join("; ") || null],
    ]),
    factList("Throughput", [
      [
        "Bandwidth",
        r.bytes_per_second != null && [
          quantity(r.bytes_per_second, "B/s"),
          r.counted && ", from the counters",
        ],
      ],
      [
        "Compute",
        r.flops_per_second != null && [
          quantity(r.flops_per_second, "FLOP/s"),
          r.flops_dtype && `, ${r.flops_dtype}`,
        ],
      ],
      ["Items", quantity(r.items_per_second, "item/s")],
      ["Memory ceiling", limitText(ceiling.memory, "B/s")],
      ["Compute ceiling", limitText(ceiling.compute, "FLOP/s")],
      ["Bound by", ceiling.bound],
      ["Speed-up", r.speedup != null && r.baseline !== r.name && `${times(r.speedup)} over ${r.baseline}`],
      ["No speed-up", r.speedup_withheld && `not comparable with ${r.baseline} (${r.speedup_withheld})`],
      ["Its 95% interval", interval(r.speedup_ci95, times)],
      [
        "Energy per call",
        energy &&
          `${quantity(energy.joules_per_call, "J")} (${quantity(energy.joules_per_call_above_idle, "J")} above idle)`,
      ],
      ["Power", energy && `${trimmed(energy.power_watts)} W (idle ${trimmed(energy.idle_power_watts)} W)`],
    ]),
    factList("Counters", [
      ["DRAM read", byteSize(counters.dram_read_bytes)],
      ["DRAM written", byteSize(counters.dram_write_bytes)],
      ["L2 hit rate", percent(counters.l2_hit_percent)],
      ["Achieved occupancy", percent(counters.achieved_occupancy_percent)],
      ["SM throughput", percent(counters.sm_throughput_percent)],
      ["Memory throughput", percent(counters.memory_throughput_percent)],
    ]),
    factList(
      "Recorded by the benchmark",
      (r.recorded ?? []).map(([name, value]) => [name, ownFigure(value)]),
    ),
    factList("Method", [
      [
        "Timer",
        method.timer && [method.timer, method.gated && ", gated", method.all_streams && ", all streams"],
      ],
      [
        "Cache",
        r.device !== "cpu" &&
          method.cache && [
            CACHE_MODES[method.cache] ?? method.cache,
            ifAny(method.buffer_sets, (n) => ` (${n} sets)`),
          ],
      ],
      ["Regime", method.regime],
      ["Inputs", method.restored ? "restored before each launch" : null],
      ["Pass", method.backward ? "backward alone" : null],
      [
        "Launches",
        calls.kernel_calls != null && [
          count(calls.kernel_calls),
          ifAny(calls.batches, (n) => ` in ${plural(n, "batch", "batches")}`),
        ],
      ],
      ["Warm-up launches", count(calls.warmup_calls)],
      ["Output checked", yesNo(r.checked)],
      ["Relative error", errorText(r.relative_error)],
      ["Largest error", errorText(r.reference_error)],
      ["Narrower output", r.output_dtype],
      ["Host", r.host_name],
      ["Wall time", time(r.elapsed_secs?.host)],
      ...(r.own_settings ?? []),
    ]),
    factList("GPU", [
      ["Device", r.gpu_label],
      [
        "Temperature",
        spread(telemetry.temp_celsius, "°C") ??
          (start != null && end != null && `${start} °C, then ${end} °C`),
      ],
      ["Band", bandText(telemetry.band_celsius)],
      ["SM clock", spread(telemetry.sm_clock_mhz, "MHz")],
      ["Clock held at", ifAny(telemetry.held_clock_mhz, (mhz) => `${rounded(mhz, "toFixed", 0)} MHz`)],
      ["Power", spread(telemetry.power_watts, "W")],
      ["Throttle reasons", telemetry.throttle_reasons?.join(", ")],
      ["Throttled batches", ifAny(telemetry.throttled_batches, count)],
      ["Retaken batches", ifAny(telemetry.retaken_batches, count)],
      ["Warming", ifAny(telemetry.warming_secs, time)],
      ["Cooling", ifAny(telemetry.cooling_secs, time)],
      ["Other processes", ifAny(telemetry.other_processes, count)],
    ]),
  ];
}
