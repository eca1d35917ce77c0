"""The outcome of a search."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from importlib import import_module
from inspect import signature
from typing import Any

from adaptbench.analysis.standings import FEWEST_ROUNDS, THRESHOLD_PERCENT, Standing
from adaptbench.analysis.verdict import ratio
from adaptbench.api.results import Result, Run
from adaptbench.errors import MeasurementError, UsageError
from adaptbench.record.entry import entries_of
from adaptbench.record.model import Kind
from adaptbench.record.run import RunView
from adaptbench.record.shapes import shape_keys, shape_of
from adaptbench.reports.tuning import tuning_lines

Config = dict[str, Any]

_FIGURES = ("seconds", "ci95_low_secs", "ci95_high_secs", "ratio", "rounds", "reference_error", "warnings")
_COLUMNS = ("status", *_FIGURES, "reason", "name")


class Tuning:
    """One search: the best configuration, those tied with it, and how each of the others did."""

    def __init__(
        self,
        name: str,
        shape: Config,
        entries: Sequence[tuple[Kind, Any]],
        configs: Mapping[int, Config],
        run: Callable[[], Run],
        threshold_percent: float | None = None,
    ) -> None:
        self.name, self.shape = name, shape
        self._configs, self._run = configs, run
        in_order = sorted(entries, key=lambda pair: pair[1]["index"])
        measured = [(Standing.of(entry), entry) for kind, entry in in_order if kind == "specializations"]
        self._ranked: list[tuple[str, Any]] = []  # each entry with its status
        self._lead = None
        if measured:
            self._lead, best = min(measured, key=lambda pair: pair[0].claim)
            self._ranked.append(("best", best))
            if threshold_percent is None:
                threshold_percent = best.get("tie_threshold_percent", THRESHOLD_PERCENT)
            for standing, entry in sorted(measured, key=lambda pair: pair[0].secs):
                if entry is not best:
                    tied = standing.ties_with(self._lead, threshold_percent)
                    self._ranked.append(("tied" if tied else "lost", entry))
        for wanted, status in (("failures", "failed"), ("skipped", "skipped")):
            self._ranked += [(status, entry) for kind, entry in in_order if kind == wanted]

    @classmethod
    def from_run(cls, run: RunView, *, threshold_percent: float | None = None) -> list["Tuning"]:
        """One for each shape of a saved search, by default with the threshold that it had.

        Values that JSON cannot hold come back as their names.
        """
        if run.source != "adaptbench":
            raise UsageError(f"A search cannot be read from a file of {run.source}.")
        keys = {result.meta["algo"]: shape_keys(result.record["tags"]) for result in run}
        shapes: dict[str, list[tuple[Kind, Any]]] = {}
        for kind, entry in sorted(entries_of(run.record), key=lambda pair: pair[1]["index"]):
            meta = entry["meta"]
            shapes.setdefault(shape_of(meta, keys.get(str(meta["algo"]), ())), []).append((kind, entry))
        found = []
        for name, entries in shapes.items():
            first = entries[0][1]["meta"]
            shape = {key: first[key] for key in keys.get(first["algo"], ()) if key in first}
            shape.pop("algo", None)
            configs = {entry["index"]: _labels(entry, shape) for _, entry in entries}
            found.append(
                cls(name, shape, entries, configs, lambda: Run(run.record, run.warnings), threshold_percent)
            )
        return found

    @property
    def best(self) -> Config:
        """The keywords for `make`. Raises MeasurementError if no configuration could be measured."""
        return dict(self._configs[self.result.record["index"]])

    @property
    def result(self) -> Result:
        """The best configuration's figures, from the finals."""
        if self._lead is None:
            raise MeasurementError(repr(self))
        return Result(self._ranked[0][1])

    @property
    def ties(self) -> list[Config]:
        """The others that are within the threshold of the best, or that the finals could not tell from it."""
        return [dict(self._configs[entry["index"]]) for status, entry in self._ranked if status == "tied"]

    @property
    def decided(self) -> bool:
        """False if there is no best, or if the search ended before the finals had confirmed it."""
        return self._lead is not None and self._lead.rounds >= FEWEST_ROUNDS

    @cached_property
    def run(self) -> Run:
        """The search as an ordinary run."""
        return self._run()

    def triton_config(self) -> Any:
        """The best as a `triton.Config`: `num_warps` and its like are options, and the rest is `kwargs`."""
        try:
            kind = import_module("triton").Config
        except ImportError as error:
            raise UsageError(f"triton_config needs Triton, which cannot be imported: {error}.") from None
        kwargs = {"num_stages": 3} | self.best  # a launch's default, which some versions' Config lacks
        options = {key: kwargs.pop(key) for key in list(signature(kind).parameters)[1:] if key in kwargs}
        return kind(kwargs, **options)

    def rows(self) -> list[dict[str, Any]]:
        """One flat row for every configuration: the best, the others by time, then those with a `reason`.

        `status` is best, tied, lost, failed or skipped, and `ratio` is the time over the best's.
        """
        keys = dict.fromkeys(key for _, entry in self._ranked for key in _labels(entry, {}))
        columns = {key: f"axis_{key}" if key in _COLUMNS else key for key in keys}
        return [
            {column: entry["meta"].get(key) for key, column in columns.items()} | row
            for (_, entry), row in zip(self._ranked, self._outcomes(), strict=True)
        ]

    def _outcomes(self) -> Iterator[dict[str, Any]]:
        for status, entry in self._ranked:
            figures: tuple[Any, ...] = (None,) * len(_FIGURES)
            if self._lead and "time_secs" in entry:
                result = Result(entry)
                figures = (
                    result.seconds,
                    *(result.ci95 or (None, None)),
                    ratio(self.result.seconds, result.seconds),
                    Standing.of(entry).rounds,
                    entry.get("reference_error"),
                    " ".join(warning.code for warning in result.warnings),
                )
            reason = entry.get("error") or entry.get("reason")
            yield dict(zip(_COLUMNS, (status, *figures, reason, entry["name"]), strict=True))

    def __repr__(self) -> str:
        ranked = [(status, _labels(entry, self.shape), entry) for status, entry in self._ranked]
        return "\n".join(tuning_lines(self.name, ranked, decided=self.decided))


def _labels(entry: Any, shape: Config) -> Config:
    return {key: value for key, value in entry["meta"].items() if key != "algo" and key not in shape}
