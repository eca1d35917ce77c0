"""Rivals side by side: a benchmark's results by case, with one column for each value of some axes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import geometric_mean
from typing import Any

from adaptbench.errors import UsageError, did_you_mean
from adaptbench.record.likeness import obstacles
from adaptbench.record.result import ResultView
from adaptbench.record.rows import axis_text
from adaptbench.record.run import RunView
from adaptbench.text import counted
from adaptbench.units import format_ratio

Rival = tuple[str, ...]  # its value on each of the pivot's axes
Case = tuple[tuple[str, str], ...]  # the other axes and their values


@dataclass
class Row:
    case: Case
    results: dict[Rival, ResultView] = field(default_factory=dict)
    absent: dict[Rival, str] = field(default_factory=dict)  # "failed" or "skipped"


@dataclass(frozen=True)
class Pivot:
    benchmark: str  # empty if the rivals are benchmarks
    axes: Sequence[str]
    rivals: list[Rival]  # the baseline first
    rows: list[Row]

    @property
    def results(self) -> list[ResultView]:
        return [result for row in self.rows for result in row.results.values()]

    def pair(self, row: Row, rival: Rival) -> tuple[ResultView, ResultView] | None:
        """A rival's result and the baseline's, if a speed-up can be taken between them."""
        result, base = row.results.get(rival), row.results.get(self.rivals[0])
        if result and base and result is not base and not obstacles(base.record, result.record):
            return (result, base) if result.seconds and base.seconds else None
        return None

    def withheld(self) -> dict[str, str]:
        """By name: why a result has no speed-up over the first rival, unless that is its own baseline."""
        return {
            result.name: reasons
            for row in self.rows
            if (base := row.results.get(self.rivals[0]))
            for result in row.results.values()
            if result.record["baseline"] != base.name and (reasons := obstacles(base.record, result.record))
        }

    def speedups(self, rival: Rival) -> dict[str, float]:
        pairs = filter(None, (self.pair(row, rival) for row in self.rows))
        return {result.name: base.seconds / result.seconds for result, base in pairs}

    def first_rows(self, count: int | None, places: Mapping[str, int] | None) -> "Pivot":
        """A row takes the best of its results' places."""
        rows = self.rows
        if places:
            rows = sorted(rows, key=lambda row: min(places[r.name] for r in row.results.values()))
        return replace(self, rows=rows[:count])


def along(run: RunView, axes: Sequence[str]) -> list[Pivot]:
    """A table for each benchmark that has these axes. Without a baseline, the first value serves."""
    known = sorted({axis for result in run for axis in result.record["meta"]})
    for axis in axes:
        if run and axis not in known:
            hint = did_you_mean(axis, known) or f" The axes are {', '.join(known)}."
            raise UsageError(f"--pivot: this run has no axis {axis!r}.{hint}")
    groups = _by_benchmark((r for r in run if r.record["meta"].keys() >= set(axes)), together="algo" in axes)
    if run and not groups:
        raise UsageError(f"--pivot: no benchmark has all of the axes {', '.join(axes)}.")
    absent = _absent(run, together="algo" in axes)
    return [_pivot(run, name, results, axes, absent.get(name, [])) for name, results in groups.items()]


def by_baseline(run: RunView, results: Iterable[ResultView]) -> Iterator[Pivot]:
    """A table for each benchmark with a baseline, along the axes on which results differ from theirs."""
    absent = _absent(run)
    for name, group in _by_benchmark(r for r in results if r.record["baseline"] is not None).items():
        pairs = [(r.record["meta"], base.record["meta"]) for r in group if (base := run.baseline_of(r))]
        axes = sorted({axis for meta, base in pairs for axis in meta if base.get(axis) != meta[axis]})
        if axes and "algo" not in axes and all(r.record["meta"].keys() >= set(axes) for r in group):
            yield _pivot(run, name, group, axes, absent.get(name, []))


def speedups(pivots: Iterable[Pivot]) -> dict[str, float]:
    return {name: ratio for p in pivots for rival in p.rivals for name, ratio in p.speedups(rival).items()}


def mean_speedups(run: RunView, results: Iterable[ResultView]) -> list[str]:
    """For a table in which each result has its own row: a sentence for each benchmark with several cases."""
    sentences = []
    for pivot in by_baseline(run, results):
        ratios = {rival: list(pivot.speedups(rival).values()) for rival in pivot.rivals[1:]}
        means = sorted(
            ((geometric_mean(found), rival, len(found)) for rival, found in ratios.items() if len(found) > 1),
            reverse=True,
        )
        parts = [
            f"{'/'.join(rival)} {format_ratio(mean)}" + (f" (in {count})" if count < len(pivot.rows) else "")
            for mean, rival, count in means
        ]
        if parts:
            sentences.append(
                f"{pivot.benchmark}: geometric mean of the speed-ups over {'/'.join(pivot.rivals[0])} in "
                f"{counted(len(pivot.rows), 'case')}: {', '.join(parts)}."
            )
    return sentences


_Absent = list[tuple[Mapping[str, Any], str]]


def _pivot(run: RunView, name: str, results: list[ResultView], axes: Sequence[str], absent: _Absent) -> Pivot:
    def place(meta: Mapping[str, Any]) -> tuple[Case, Rival]:
        others = sorted(meta.keys() - {*axes, "algo"})
        return tuple((a, axis_text(meta[a])) for a in others), tuple(axis_text(meta.get(a)) for a in axes)

    rows: dict[Case, Row] = {}
    rivals: dict[Rival, None] = {}
    for result in results:
        case, rival = place(result.record["meta"])
        # Of two that only their names tell apart, the second is left for the plain table.
        rows.setdefault(case, Row(case)).results.setdefault(rival, result)
        rivals[rival] = None
    for meta, fate in absent:
        case, rival = place(meta)
        if case in rows and meta.keys() >= set(axes):
            rows[case].absent[rival], rivals[rival] = fate, None
    bases = {place(base.record["meta"])[1] for result in results if (base := run.baseline_of(result))}
    first = bases if len(bases) == 1 and bases <= rivals.keys() else ()
    return Pivot(name, axes, list(dict.fromkeys([*first, *rivals])), list(rows.values()))


def _by_benchmark(results: Iterable[ResultView], *, together: bool = False) -> dict[str, list[ResultView]]:
    groups: dict[str, list[ResultView]] = {}
    for result in results:
        groups.setdefault("" if together else str(result.record["meta"]["algo"]), []).append(result)
    return groups


def _absent(run: RunView, *, together: bool = False) -> dict[str, _Absent]:
    fates = [(e["meta"], "failed") for e in run.failures] + [(e["meta"], "skipped") for e in run.skipped]
    groups: dict[str, _Absent] = {}
    for meta, fate in fates:
        groups.setdefault("" if together else str(meta["algo"]), []).append((meta, fate))
    return groups
