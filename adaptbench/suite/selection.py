"""What one file's benchmarks offer a run: the specializations that --tag, --axis and --filter pick."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from adaptbench.errors import UsageError
from adaptbench.record.naming import specialization_name
from adaptbench.settings import Settings
from adaptbench.suite.axes import SWEEP_LIMIT, AxisValue
from adaptbench.suite.benchmark import Benchmark
from adaptbench.suite.overrides import parse_overrides
from adaptbench.suite.sweep import Sweep


class Declared(Struct):
    """A benchmark without its function and its values, so that another process can plan with it."""

    name: str
    home: str  # the file that declared it, which another may import it from
    location: str
    device: str
    tags: tuple[str, ...]
    axes: list[str]
    shape_axes: tuple[str, ...]  # that a search never races: the cases' keys, and C++ types
    baseline: dict[str, Any]
    options: dict[str, Any]
    settings: dict[str, Any]
    count: int = 0  # of its specializations, before --filter
    example: str | None = None  # the name of one of those
    selected: list[dict[str, Any]] = []  # each one's labels, by axis


@dataclass(frozen=True, slots=True)
class Specialization:
    benchmark: Benchmark
    arguments: dict[str, Any]

    def call(self, state: Any) -> object:
        """Run the user's function."""
        self.benchmark.enter()
        options = {name: state.options[name] for name in self.benchmark.option_parameters}
        return self.benchmark.function(state, **self.arguments, **options)


def has_tag(tags: Sequence[str], wanted: Sequence[str]) -> bool:
    return not wanted or any(tag in tags for tag in wanted)


def select(
    benchmarks: Sequence[Benchmark], run: Settings
) -> tuple[list[Declared], dict[str, Specialization]]:
    """A tag or an axis that none of these has may be another file's, so only the run's plan can refuse it."""
    overrides, pattern = parse_overrides(run.axis), re.compile(run.filter or "")
    sweeps = {b: Sweep(b, overrides) for b in benchmarks if has_tag(b.tags, run.tag)}
    check_size({benchmark.name: sweep.count for benchmark, sweep in sweeps.items()})
    declared = {benchmark: _declared(benchmark) for benchmark in benchmarks}
    by_name = {}
    for benchmark, sweep in sweeps.items():
        offer = declared[benchmark]
        for values in sweep:
            labels = {axis: values[axis].label for axis in sorted(values)}
            name = specialization_name(benchmark.name, labels)
            offer.count, offer.example = offer.count + 1, offer.example or name
            # Primbench's names leave the benchmark's out, and its users' patterns are anchored to that.
            if pattern.search(name) or (labels and pattern.search(name[len(benchmark.name) + 2 :])):
                offer.selected.append(labels)
                by_name[name] = Specialization(benchmark, _arguments(benchmark, values))
    return list(declared.values()), by_name


def check_size(counts: Mapping[str, int]) -> None:
    if sum(counts.values()) > SWEEP_LIMIT:
        largest = max(counts, key=counts.__getitem__)
        raise UsageError(
            f"The sweep has {sum(counts.values()):,} specializations, past the limit of {SWEEP_LIMIT:,}; "
            f"{largest} has {counts[largest]:,}. Narrow it with --axis or --tag."
        )


def _declared(b: Benchmark) -> Declared:
    return Declared(
        b.name,
        b.home,
        b.location,
        b.device,
        b.tags,
        list(b.axes),
        b.case_keys + b.type_axes,
        b.baseline,
        b.options,
        b.settings,
    )


def _arguments(benchmark: Benchmark, values: Mapping[str, AxisValue]) -> dict[str, Any]:
    for axis, item in values.items():
        if item.problem:
            raise UsageError(f"--axis {axis}={item.label} does not suit {benchmark.name}: {item.problem}.")
    return {axis: item.value for axis, item in values.items()}
