"""A run, read from its record. Users hold its subclass, `adaptbench.Run`."""

from collections.abc import Iterable, Iterator, Sequence
from typing import overload

from adaptbench.errors import did_you_mean
from adaptbench.record.context_model import ContextRecord
from adaptbench.record.likeness import obstacles
from adaptbench.record.model import FailureRecord, RunRecord, SkipRecord
from adaptbench.record.result import ResultView
from adaptbench.record.warning import ResultWarning

TOOLS = {
    "adaptbench": "adaptbench",
    "primbench": "Primbench",
    "nvbench": "NVBench",
    "gbench": "Google Benchmark",
}


class RunView(Sequence[ResultView]):
    """The measured results of a run, by position or by name."""

    _result_type = ResultView

    def __init__(self, document: RunRecord, warnings: Iterable[ResultWarning] = ()) -> None:
        self._document = document
        self._warnings = list(warnings)
        self._results = [self._result_type(entry) for entry in document["specializations"]]
        self._by_name = {result.name: result for result in self._results}

    def __len__(self) -> int:
        return len(self._results)

    def __iter__(self) -> Iterator[ResultView]:
        return iter(self._results)

    def __contains__(self, key: object) -> bool:
        return key in self._by_name if isinstance(key, str) else key in self._results

    @overload
    def __getitem__(self, key: int | str) -> ResultView: ...
    @overload
    def __getitem__(self, key: slice) -> list[ResultView]: ...
    def __getitem__(self, key: int | str | slice) -> ResultView | list[ResultView]:
        if not isinstance(key, str):
            return self._results[key]
        if key in self._by_name:
            return self._by_name[key]
        causes = {entry["name"]: f"failed: {entry['error']}" for entry in self.failures}
        causes |= {entry["name"]: f"was skipped: {entry['reason']}" for entry in self.skipped}
        if key in causes:
            raise KeyError(f"{key} {causes[key]}")
        raise KeyError(f"No result is named {key!r}.{did_you_mean(key, self._by_name)}")

    @property
    def failures(self) -> list[FailureRecord]:
        """The specializations that failed, each with `name`, `meta`, `error` and `traceback`."""
        return [entry.copy() for entry in self._document["failures"]]

    @property
    def skipped(self) -> list[SkipRecord]:
        """The specializations that were skipped, each with `name`, `meta` and `reason`."""
        return [entry.copy() for entry in self._document["skipped"]]

    @property
    def context(self) -> ContextRecord:
        """The settings, the GPUs and the environment."""
        return self._document["context"]

    @property
    def complete(self) -> bool:
        """False for a run that was cut short, or merged with shards missing."""
        return self._document["summary"]["complete"] is not False

    @property
    def source(self) -> str:
        """The tool that wrote the file: `adaptbench`, `primbench`, `nvbench` or `gbench`."""
        return "adaptbench" if self.context["adaptbench"] else self.context["source"]["format"]

    @property
    def warnings(self) -> list[ResultWarning]:
        """Warnings about the file itself, such as `edited`. Each result has its own."""
        return list(self._warnings)

    @property
    def edited(self) -> bool:
        """Whether the file's values were changed after the run."""
        return any(warning.code == "edited" for warning in self._warnings)

    @property
    def record(self) -> RunRecord:
        """The whole run as JSON values, laid out as in a results file."""
        return self._document

    def speedup(self, result: ResultView | str) -> float | None:
        """The time of the result's baseline over its own; None with no baseline that is comparable."""
        result, baseline = self.with_baseline(result)
        return baseline.seconds / result.seconds if baseline else None

    def with_baseline(self, result: ResultView | str) -> tuple[ResultView, ResultView | None]:
        result = self[result] if isinstance(result, str) else result
        baseline = self.baseline_of(result)
        if baseline and baseline.seconds and result.seconds and not obstacles(baseline.record, result.record):
            return result, baseline
        return result, None

    def baseline_of(self, result: ResultView) -> ResultView | None:
        """The one that it names, if that was measured, whether or not the two are comparable."""
        return self._by_name.get(name) if (name := result.record["baseline"]) is not None else None
