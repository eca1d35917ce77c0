"""The outcome of a search."""

from collections.abc import Callable, Mapping
from functools import cached_property
from importlib import import_module
from typing import Any

from adaptbench.analysis.searches import Config, Entries, SearchView, labels_of, placed, shapes_in
from adaptbench.api.results import Result, Run
from adaptbench.errors import MeasurementError, UsageError
from adaptbench.frameworks.signatures import signature_of
from adaptbench.record.run import RunView
from adaptbench.reports.tuning import tuning_lines


class Tuning(SearchView):
    """One search: the best configuration, those tied with it, and how each of the others did."""

    def __init__(
        self,
        name: str,
        shape: Config,
        entries: Entries,
        configs: Mapping[int, Config],
        run: Callable[[], Run],
        threshold_percent: float | None = None,
    ) -> None:
        super().__init__(name, shape, entries, threshold_percent)
        self._configs, self._run = configs, run

    @classmethod
    def from_run(cls, run: RunView, *, threshold_percent: float | None = None) -> list["Tuning"]:
        """One for each shape of a saved search, by default with the threshold that it had.

        Values that JSON cannot hold come back as their names.
        """
        if run.source != "adaptbench":
            raise UsageError(f"A search cannot be read from a file of {run.source}.")
        whole = run if isinstance(run, Run) else Run(run.record, run.warnings)
        found = []
        for name, shape, entries in shapes_in(run):
            configs = {entry["index"]: labels_of(entry, shape) for _, entry in entries}
            found.append(cls(name, shape, entries, configs, lambda: whole, threshold_percent))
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
        options = {key: kwargs.pop(key) for key in list(signature_of(kind).parameters)[1:] if key in kwargs}
        return kind(kwargs, **options)

    def __repr__(self) -> str:
        return "\n".join(tuning_lines(self.name, placed(self), self._reasons, decided=self.decided))
