"""A search's outcome, read from its entries. Users hold its subclass, `adaptbench.Tuning`."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from adaptbench.analysis.change import DEFAULT_THRESHOLD_PERCENT, ratio
from adaptbench.analysis.standings import FEWEST_ROUNDS, Standing, count_ties
from adaptbench.analysis.work import Declared, refusal, sizes, work_of
from adaptbench.record.costs import loop_rival
from adaptbench.record.entry import entries_of
from adaptbench.record.likeness import Basis, unranked
from adaptbench.record.model import Kind
from adaptbench.record.result import ResultView
from adaptbench.record.run import RunView
from adaptbench.record.shapes import shape_keys, shape_of

Config = dict[str, Any]
Entries = Sequence[tuple[Kind, Any]]
Placed = tuple[str, Config, Any]  # a status, a configuration and its entry in the record

RANKED = ("best", "tied", "lost")
_FIGURES = (
    "seconds",
    "ci95_low_secs",
    "ci95_high_secs",
    "ratio",
    "rounds",
    "reference_error",
    "relative_error",
    "output_dtype",
    "warnings",
)
_COLUMNS = ("status", *_FIGURES, "reason", "name")


class SearchView:
    def __init__(
        self, name: str, shape: Config, entries: Entries, threshold_percent: float | None = None
    ) -> None:
        self.name, self.shape = name, shape
        in_order = sorted(entries, key=lambda pair: pair[1]["index"])
        timed = [(Basis.of(entry), entry) for kind, entry in in_order if kind == "specializations"]
        reasons = unranked([basis for basis, _ in timed])
        if unequal := refusal(_declared(in_order)):
            reasons = {basis: unequal for basis, _ in timed}
        self._reasons = {entry["name"]: reasons[basis] for basis, entry in timed if basis in reasons}
        measured = [(Standing.of(entry), entry) for basis, entry in timed if basis not in reasons]
        self._ranked: list[tuple[str, Any]] = []  # each entry with its status
        self._lead = None
        if measured:
            self._lead, best = min(measured, key=lambda pair: pair[0].claim)
            if threshold_percent is None:
                threshold_percent = best.get("tie_threshold_percent")
            others = sorted((pair for pair in measured if pair[1] is not best), key=lambda pair: pair[0].secs)
            threshold = DEFAULT_THRESHOLD_PERCENT if threshold_percent is None else threshold_percent
            ties = count_ties(self._lead, [standing for standing, _ in others], threshold)
            self._ranked.append(("best", best))
            self._ranked += [("tied" if at < ties else "lost", entry) for at, (_, entry) in enumerate(others)]
        self._ranked += [("unranked", entry) for basis, entry in timed if basis in reasons]
        for wanted, status in (("failures", "failed"), ("skipped", "skipped")):
            self._ranked += [(status, entry) for kind, entry in in_order if kind == wanted]

    @property
    def decided(self) -> bool:
        """False if there is no best, or if the search ended before the finals had confirmed it."""
        return self._lead is not None and self._lead.rounds >= FEWEST_ROUNDS

    def rows(self) -> list[dict[str, Any]]:
        """One flat row for every configuration: the best, the others by time, then those with a `reason`.

        `status` is best, tied, lost, unranked, failed or skipped, and `ratio` is the time over the best's.
        """
        keys = dict.fromkeys(key for _, entry in self._ranked for key in labels_of(entry, {}))
        columns = {key: f"axis_{key}" if key in _COLUMNS else key for key in keys}
        return [
            {column: entry["meta"].get(key) for key, column in columns.items()} | row
            for (_, entry), row in zip(self._ranked, self._outcomes(), strict=True)
        ]

    @cached_property
    def _placed(self) -> Sequence[Placed]:
        return [(status, labels_of(entry, self.shape), entry) for status, entry in self._ranked]

    def _outcomes(self) -> Iterator[dict[str, Any]]:
        for status, entry in self._ranked:
            figures: tuple[Any, ...] = (None,) * len(_FIGURES)
            if self._lead and "time_secs" in entry:
                result = ResultView(entry)
                figures = (
                    result.seconds,
                    *(result.ci95 or (None, None)),
                    None if status == "unranked" else ratio(self._lead.secs, result.seconds),
                    Standing.of(entry).rounds,
                    *map(entry.get, ("reference_error", "relative_error", "output_dtype")),
                    " ".join(warning.code for warning in result.warnings),
                )
            reason = entry.get("error") or entry.get("reason") or self._reasons.get(entry["name"])
            yield dict(zip(_COLUMNS, (status, *figures, reason, entry["name"]), strict=True))


def placed(search: SearchView) -> Sequence[Placed]:
    """In the order of its rows."""
    return search._placed


def faster_in_a_loop(ranked: Sequence[Placed]) -> Placed | None:
    """The configuration that beats the best in a plain loop. No unchecked one is set above a checked one."""
    best = ranked[0][2]
    rivals = [one for one in ranked[1:] if one[0] in RANKED and one[2]["checked"] >= best["checked"]]
    if best.get("loop_secs"):  # A loop that was timed is not set against an estimate.
        rivals = [one for one in rivals if one[2]["loop_secs"]]
    place = loop_rival(best, [entry for _, _, entry in rivals])
    return None if place is None else rivals[place]


def is_search(run: RunView) -> bool:
    ours = run.context["adaptbench"]
    return bool(ours) and (ours["command"][1:2] == ["tune"] or any(shape_keys(r.record["tags"]) for r in run))


def shapes_in(run: RunView) -> Iterator[tuple[str, Config, Entries]]:
    """Each shape of a saved search: its name, its values and its entries."""
    named = {result.meta["algo"]: shape_keys(result.record["tags"]) for result in run}
    in_order = sorted(entries_of(run.record), key=lambda pair: pair[1]["index"])
    for group in _by_shape(in_order, named).values():
        algo = group[0][1]["meta"]["algo"]
        keys = [*named.get(algo, ()), *sizes(_declared(group))]
        for name, entries in _by_shape(group, {algo: keys}).items():
            first = entries[0][1]["meta"]
            yield name, {key: first[key] for key in keys if key in first and key != "algo"}, entries


def _by_shape(entries: Entries, keys: Mapping[str, list[str]]) -> Mapping[str, Entries]:
    shapes: dict[str, list[tuple[Kind, Any]]] = {}
    for kind, entry in entries:
        meta = entry["meta"]
        shapes.setdefault(shape_of(meta, keys.get(str(meta["algo"]), ())), []).append((kind, entry))
    return shapes


def _declared(entries: Entries) -> Declared:
    return [(entry["meta"], work_of(entry)) for kind, entry in entries if kind == "specializations"]


def searches_in(run: RunView) -> list[SearchView]:
    return [SearchView(*shape) for shape in shapes_in(run)]


def labels_of(entry: Any, shape: Config) -> Config:
    """A configuration, as the record names it."""
    return {key: value for key, value in entry["meta"].items() if key != "algo" and key not in shape}
