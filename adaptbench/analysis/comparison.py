"""Two runs side by side: what they have in common, and a verdict on each."""

import re
import statistics
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from adaptbench import parsers
from adaptbench.analysis import comparability
from adaptbench.analysis.change import (
    DEFAULT_THRESHOLD_PERCENT,
    Verdict,
    allowed_difference,
    estimate_change,
    holm_error_rates,
    largest_change,
    ratio,
)
from adaptbench.analysis.changes import code_changed, what_changed
from adaptbench.analysis.estimate import Estimate
from adaptbench.analysis.uncertainty import Statistic, estimate_of, own_statistic, slowdown
from adaptbench.record.likeness import Basis
from adaptbench.record.model import KINDS, FailureRecord, SkipRecord
from adaptbench.record.result import ResultView
from adaptbench.record.run import RunView
from adaptbench.text import around, some

_DOUBTFUL_PERCENT = 5.0  # Two runs at the default tolerance rule out more, unless something is amiss.
_SLOWER = 1.1  # The reference loop varies by less on a free core.


@dataclass(frozen=True)
class Pair:
    """One specialization that both runs measured."""

    name: str
    base: ResultView
    new: ResultView
    statistic: Statistic  # the median if both sides have one
    base_secs: float
    new_secs: float
    ratio: float | None  # new over base; None where the base took no time
    ci95: tuple[float, float] | None  # of the ratio; None where it is unknown or unbounded
    verdict: Verdict | None  # None where the two are not comparable, unless forced
    differences: tuple[str, ...]  # why they are not comparable, such as "cache: read → hot"
    assumed: bool = False  # the interval rests on a spread between processes that was not measured
    forced: bool = False  # it gets a verdict whatever its differences

    def __post_init__(self) -> None:
        """Whoever judged it, a gain is no improvement if the check that vouched for the answer has gone."""
        if self.verdict == "faster":
            doubts = Basis.of(self.base.record).doubts(Basis.of(self.new.record))
            object.__setattr__(self, "differences", tuple(dict.fromkeys(self.differences + doubts)))
            if doubts and not self.forced:
                object.__setattr__(self, "verdict", None)

    @property
    def changes(self) -> tuple[str, ...]:
        """What differs in the kernels and the counters, such as "registers 64 → 96"."""
        moved_secs = self.new_secs - self.base_secs if self.verdict in ("faster", "slower") else 0.0
        return what_changed(self.base.record, self.new.record, moved_secs) if self.verdict else ()

    @property
    def code_changed(self) -> bool | None:
        return code_changed(self.base.record["kernels"], self.new.record["kernels"])

    @property
    def ruled_out_percent(self) -> float | None:
        """For an undecided pair: a change larger than this, either way, lies outside its interval."""
        if self.verdict != "inconclusive" or self.ci95 is None:
            return None
        return 100 * largest_change(self.ci95)


@dataclass(frozen=True)
class Comparison:
    """`added` and `removed` are names. The other lists hold the new run's own entries."""

    pairs: list[Pair]
    added: list[str]
    removed: list[str]
    newly_failed: list[FailureRecord]
    newly_skipped: list[SkipRecord]
    broken: int  # how many of the newly failed were measured in the base run
    geometric_mean: float | None  # of the ratios that got a verdict
    notes: list[str]
    threshold_percent: float
    unmeasured: list[str] = field(default_factory=list)  # in words: what was to be measured, and was not
    unchanged: list[str] = field(default_factory=list)  # the names that --changed-only has left out

    @property
    def comparable(self) -> bool:
        """Whether there is a pair, and every pair got a verdict."""
        return bool(self.pairs) and all(pair.verdict for pair in self.pairs)

    @property
    def unrelated(self) -> bool:
        """Whether the runs have nothing to compare: no pair, and nothing that failed or was left out."""
        return not (self.pairs or self.broken or self.unmeasured or self.unchanged)

    @property
    def regressed(self) -> bool:
        return bool(self.newly_failed) or any(pair.verdict == "slower" for pair in self.pairs)

    @property
    def doubts(self) -> list[str]:
        """Why a gate must not pass, though it may have found no regression."""
        percent = max(_DOUBTFUL_PERCENT, self.threshold_percent)
        slower = [
            pair.name
            for pair in self.pairs
            if pair.verdict == "inconclusive"
            and pair.new_secs - pair.base_secs > allowed_difference(percent, pair.base_secs, pair.base.device)
        ]
        return self.unmeasured + [f"Undecided, but over {percent:g}% slower: {some(slower)}."] * bool(slower)

    @property
    def ruled_out_percent(self) -> float | None:
        """A change larger than this, in any row, lies outside that row's interval. None if one has none."""
        intervals = [pair.ci95 for pair in self.pairs if pair.ci95 or pair.verdict != "same"]
        if not intervals or None in intervals:
            return None
        return 100 * max(map(largest_change, filter(None, intervals)))


def compare_runs(
    base: RunView, new: RunView, *, threshold_percent: float = DEFAULT_THRESHOLD_PERCENT, force: bool = False
) -> Comparison:
    """Pair the specializations by name. `force` gives verdicts to those that are not comparable, too."""
    threshold_percent = parsers.parse("--threshold-percent", parsers.number(0), threshold_percent)
    common = [(base[result.name], result) for result in new if result.name in base]
    pairs = _judged([_pair(base, old, new, current) for old, current in common], threshold_percent, force)
    if base.context == new.context or _run_ids(base) & _run_ids(new):
        # One measurement is the same as itself, however noisy it was.
        pairs = [replace(p, verdict="same") if p.verdict and p.ratio == 1 else p for p in pairs]

    in_base, in_new = _names(base), _names(new)
    failed_before = {entry["name"] for entry in base.failures}
    newly_skipped = _newly_skipped(base, new)
    ratios = [pair.ratio for pair in pairs if pair.verdict and pair.ratio]
    return Comparison(
        pairs=pairs,
        added=[result.name for result in new if result.name not in in_base],
        removed=[result.name for result in base if result.name not in in_new],
        newly_failed=[entry for entry in new.failures if entry["name"] not in failed_before],
        newly_skipped=newly_skipped,
        broken=sum(entry["name"] in base for entry in new.failures),
        geometric_mean=statistics.geometric_mean(ratios) if ratios else None,
        notes=comparability.notes(base, new, common) + notes_on_intervals(pairs) + _notes(base, new, pairs),
        threshold_percent=threshold_percent,
        unmeasured=list(_unmeasured(base, new, newly_skipped, failed_before)),
    )


def _newly_skipped(base: RunView, new: RunView) -> list[SkipRecord]:
    """A skipped module or test of pytest stands for all that is named after it, as test_a.py::test_b#2 is."""
    gone = (result.name for result in base if result.name not in new) if new.skipped else ()
    owners = {
        name[: end.start()] for name in gone for end in re.finditer("$|::|#" if "::" in name else "$", name)
    }
    return [entry for entry in new.skipped if entry["name"] in owners]


def _unmeasured(
    base: RunView, new: RunView, newly_skipped: list[SkipRecord], failed_before: set[str]
) -> Iterator[str]:
    """What is left out on purpose is not among these: a removed case, a filter, or a skip on both sides."""
    if not new.complete:
        yield "The new run was cut short."
    if not base.complete and _names(new) - _names(base):
        yield "The base run was cut short, and lacks some of the new run's specializations."
    if skipped := [entry["name"] for entry in newly_skipped]:
        yield f"Measured in the base run, but now skipped: {some(skipped)}."
    if failed := [entry["name"] for entry in new.failures if entry["name"] in failed_before]:
        yield f"Failed in both runs: {some(failed)}."


def _run_ids(run: RunView) -> set[str]:
    ours = run.context["adaptbench"]
    return {part["run_id"] for part in (ours, *ours.get("merged_from", ()))} if ours else set()


def _names(run: RunView) -> set[str]:
    return {entry["name"] for kind in KINDS for entry in run.record[kind]}


def _pair(base_run: RunView, base: ResultView, new_run: RunView, new: ResultView) -> Pair:
    both_have_means = all(side.record["time_secs"]["mean"] is not None for side in (base, new))
    statistic: Statistic = "median" if own_statistic(base) == own_statistic(new) == "median" else "mean"
    differences = comparability.differences(base_run, base, new_run, new)
    if statistic == "mean" and not both_have_means:
        differences += (f"statistic: {base.statistic} → {new.statistic}",)
    base_secs, new_secs = (float(side.record["time_secs"][_held(side, statistic)]) for side in (base, new))
    return Pair(
        base.name,
        base,
        new,
        statistic,
        base_secs,
        new_secs,
        ratio(base_secs, new_secs),
        None,
        None,
        differences,
    )


def _held(result: ResultView, statistic: Statistic) -> Statistic:
    return own_statistic(result) if result.record["time_secs"][statistic] is None else statistic


def _judged(pairs: list[Pair], threshold_percent: float, force: bool) -> list[Pair]:
    def estimates(pair: Pair) -> tuple[Estimate, Estimate]:
        base, new, statistic = pair.base, pair.new, pair.statistic
        return estimate_of(base, _held(base, statistic), new), estimate_of(new, _held(new, statistic), base)

    sides = {pair.name: estimates(pair) for pair in pairs if force or not pair.differences}
    error_rates = dict(zip(sides, holm_error_rates(list(sides.values())), strict=True))

    def judged(pair: Pair) -> Pair:
        base, new = sides[pair.name]
        change = estimate_change(
            base,
            new,
            device=pair.base.device,
            threshold_percent=threshold_percent,
            error_rate=error_rates[pair.name],
        )
        assumed = base.assumed or new.assumed
        return replace(pair, verdict=change.verdict, ci95=change.ci95, assumed=assumed, forced=force)

    return [judged(pair) if pair.name in sides else pair for pair in pairs]


def _notes(base: RunView, new: RunView, pairs: list[Pair]) -> list[str]:
    counted = {
        "Means are compared, since a file has no median": [p.name for p in pairs if p.statistic == "mean"],
        "Left out of the geometric mean, with a time of zero": [
            p.name for p in pairs if p.verdict and not p.ratio
        ],
        "Failed in the base run only": [entry["name"] for entry in base.failures if entry["name"] in new],
        "Skipped in the base run only": [entry["name"] for entry in base.skipped if entry["name"] in new],
    }
    for pair in pairs:
        for side, result in (("base", pair.base), ("new", pair.new)):
            for code in dict.fromkeys(warning.code for warning in result.warnings):
                counted.setdefault(f"Warning {code} in the {side} run", []).append(pair.name)
    notes = _naming(counted)
    for side, run in (("base", base), ("new", new)):
        notes += [around(f"Warning {one.code} on the {side} file: ", one.message) for one in run.warnings]
    if not base.complete:
        notes.append("The base run is incomplete, so what it did not reach is listed as added.")
    if not new.complete:
        notes.append("The new run is incomplete, so what it did not reach is listed as removed.")
    return notes


def notes_on_intervals(pairs: list[Pair]) -> list[str]:
    """What has widened them, or what they rest on."""
    slower = {
        "base": [pair.name for pair in pairs if slowdown(pair.base, pair.new) > _SLOWER],
        "new": [pair.name for pair in pairs if slowdown(pair.new, pair.base) > _SLOWER],
    }
    by_text = {f"The machine was slower in the {side} run": names for side, names in slower.items()}
    return _assumptions(pairs) + _naming(by_text)


def _naming(by_text: dict[str, list[str]]) -> list[str]:
    return [around(f"{text}: ", some(names), ".") for text, names in by_text.items() if names]


def _assumptions(pairs: list[Pair]) -> list[str]:
    if not (assumed := [pair for pair in pairs if pair.assumed]):
        return []
    names = "every row" if len(assumed) == len(pairs) > 1 else some([pair.name for pair in assumed])
    after = "."
    results = [result for pair in assumed for result in (pair.base, pair.new)]
    if any(result.record["calibrated"] is False for result in results):
        after += " It was learned on another GPU architecture."
    if all(result.ci95 for result in results):  # Other tools' files have none, and our flags cannot help.
        after += " adaptbench diff measures it, as does a run with time for three processes."
    return [around("The spread between processes is assumed, not measured: ", names, after)]
