"""From benchmarks and settings to the specializations that a run will measure."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from adaptbench.errors import UsageError, did_you_mean
from adaptbench.record.naming import specialization_name
from adaptbench.settings import Settings, resolve
from adaptbench.suite.axes import SWEEP_LIMIT, AxisValue, some
from adaptbench.suite.benchmark import Benchmark
from adaptbench.suite.naming import Scalar
from adaptbench.suite.options import Options, custom_settings, resolve_options
from adaptbench.suite.overrides import parse_overrides
from adaptbench.suite.sweep import Sweep


@dataclass(frozen=True, slots=True)
class Specialization:
    index: int  # in the whole selection, before sharding
    name: str
    meta: dict[str, Scalar]
    tags: tuple[str, ...]
    device: str
    baseline: str | None
    settings: Settings
    options: Options
    benchmark: Benchmark
    arguments: dict[str, Any]

    def call(self, state: object) -> object:
        """Run the user's function."""
        self.benchmark.enter()
        options = {name: self.options[name] for name in self.benchmark.option_parameters}
        return self.benchmark.function(state, **self.arguments, **options)


@dataclass(frozen=True)
class Plan:
    settings: Settings
    custom_settings: Options
    specializations: list[Specialization]


def plan(
    benchmarks: Sequence[Benchmark],
    config: Mapping[str, Any],
    flags: Mapping[str, Any],
    config_options: Mapping[str, Any],
    option_args: Sequence[str],
) -> Plan:
    """Select by --tag, --axis, --filter and --shard, in that order. The layers are already validated."""
    run = resolve(config, flags)
    options = resolve_options({b.name: b.options for b in benchmarks}, config_options, option_args)
    sweeps = _sweeps(_tagged(benchmarks, run.tag), parse_overrides(run.axis))
    pattern = re.compile(run.filter or "")

    selected: list[Specialization] = []
    names: dict[str, Benchmark] = {}
    for benchmark, sweep in sweeps.items():
        settings = None
        for values in sweep:
            labels = {axis: values[axis].label for axis in sorted(values)}
            name = specialization_name(benchmark.name, labels)
            if name in names:
                raise UsageError(
                    f"Duplicate name: two specializations are called {name}, from {names[name].location} "
                    f"and {benchmark.location}. Rename a benchmark or an axis value."
                )
            names[name] = benchmark
            # Primbench's names leave the benchmark's out, and its users' patterns are anchored to that.
            if not pattern.search(name) and not (labels and pattern.search(name[len(benchmark.name) + 2 :])):
                continue
            # Only now, so that a benchmark that the filter leaves out cannot stop the run.
            settings = settings or _settings(benchmark, config, flags)
            baseline = specialization_name(benchmark.name, labels | benchmark.baseline)
            selected.append(
                Specialization(
                    index=len(selected),
                    name=name,
                    meta={"algo": benchmark.name, **labels},
                    tags=benchmark.tags,
                    device=benchmark.device,
                    baseline=baseline if benchmark.baseline else None,
                    settings=settings,
                    options=options[benchmark.name],
                    benchmark=benchmark,
                    arguments=_arguments(benchmark, values),
                )
            )
    if not names and sweeps:
        raise UsageError("--axis: no case has those values together. adaptbench list shows the cases.")
    if not selected:
        example = f" Names look like {next(iter(names))!r}; adaptbench list shows them." if names else ""
        raise UsageError(f"--filter {run.filter!r} matches no specialization.{example}")
    return Plan(run, custom_settings(options), _share(selected, run.shard))


def _tagged(benchmarks: Sequence[Benchmark], tags: Sequence[str]) -> list[Benchmark]:
    known = sorted({tag for benchmark in benchmarks for tag in benchmark.tags})
    for tag in tags:
        if tag not in known:
            hint = did_you_mean(tag, known) or (f" The tags are {some(known)}." if known else "")
            raise UsageError(f"No benchmark has the tag {tag!r}.{hint}")
    return [b for b in benchmarks if not tags or any(tag in b.tags for tag in tags)]


def _sweeps(benchmarks: Sequence[Benchmark], overrides: Mapping[str, list[str]]) -> dict[Benchmark, Sweep]:
    known = sorted({axis for benchmark in benchmarks for axis in benchmark.axes})
    for axis in overrides:
        if axis not in known:
            hint = did_you_mean(axis, known) or (f" The axes are {some(known)}." if known else "")
            raise UsageError(f"--axis: no selected benchmark has an axis {axis!r}.{hint}")
    sweeps = {benchmark: Sweep(benchmark, overrides) for benchmark in benchmarks}
    counts = {benchmark.name: sweep.count for benchmark, sweep in sweeps.items()}
    if sum(counts.values()) > SWEEP_LIMIT:
        largest = max(counts, key=counts.__getitem__)
        raise UsageError(
            f"The sweep has {sum(counts.values()):,} specializations, past the limit of {SWEEP_LIMIT:,}; "
            f"{largest} has {counts[largest]:,}. Narrow it with --axis or --tag."
        )
    return sweeps


def _settings(benchmark: Benchmark, config: Mapping[str, Any], flags: Mapping[str, Any]) -> Settings:
    try:
        return resolve(config, benchmark.settings, flags)
    except UsageError as error:
        raise UsageError(f"Benchmark {benchmark.name}: {error}") from None


def _arguments(benchmark: Benchmark, values: Mapping[str, AxisValue]) -> dict[str, Any]:
    for axis, item in values.items():
        if item.problem:
            raise UsageError(f"--axis {axis}={item.label} does not suit {benchmark.name}: {item.problem}.")
    return {axis: item.value for axis, item in values.items()}


def _share(selected: list[Specialization], shard: str | None) -> list[Specialization]:
    """Deal round-robin. A baseline and its rivals go together, since a speed-up across GPUs means nothing."""
    if shard is None:
        return selected
    number, count = map(int, shard.split("/"))
    turns: dict[str, int] = {}
    return [s for s in selected if turns.setdefault(s.baseline or s.name, len(turns)) % count == number - 1]
