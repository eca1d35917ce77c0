"""A saved run, as users hold it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, overload

from adaptbench.errors import did_you_mean
from adaptbench.record.result import Result
from adaptbench.record.rows import rows
from adaptbench.record.warning import ResultWarning


class Run(Sequence[Result]):
    """The measured results of a run, by position or by name."""

    def __init__(self, document: dict[str, Any], warnings: Iterable[ResultWarning] = ()) -> None:
        self._document = document
        self._warnings = list(warnings)
        self._results = [Result(entry) for entry in document["specializations"]]
        self._by_name = {result.name: result for result in self._results}

    def __len__(self) -> int:
        return len(self._results)

    def __iter__(self) -> Iterator[Result]:
        return iter(self._results)

    def __contains__(self, key: object) -> bool:
        return key in self._by_name if isinstance(key, str) else key in self._results

    @overload
    def __getitem__(self, key: int | str) -> Result: ...
    @overload
    def __getitem__(self, key: slice) -> list[Result]: ...
    def __getitem__(self, key: int | str | slice) -> Result | list[Result]:
        if not isinstance(key, str):
            return self._results[key]
        if key in self._by_name:
            return self._by_name[key]
        for state, entries, cause in (
            ("failed", self.failures, "error"),
            ("was skipped", self.skipped, "reason"),
        ):
            for entry in entries:
                if entry["name"] == key:
                    raise KeyError(f"{key} {state}: {entry[cause]}")
        raise KeyError(f"No result is named {key!r}.{did_you_mean(key, self._by_name)}")

    @property
    def failures(self) -> list[dict[str, Any]]:
        """The specializations that failed, each with `name`, `meta`, `error` and `traceback`."""
        return list(self._document["failures"])

    @property
    def skipped(self) -> list[dict[str, Any]]:
        """The specializations that were skipped, each with `name`, `meta` and `reason`."""
        return list(self._document["skipped"])

    @property
    def context(self) -> dict[str, Any]:
        """The settings, the GPUs and the environment."""
        context: dict[str, Any] = self._document["context"]
        return context

    @property
    def complete(self) -> bool:
        """False for a run that was cut short, or merged with shards missing."""
        return self._document["summary"]["complete"] is not False

    @property
    def source(self) -> str:
        """The tool that wrote the file: `adaptbench`, `primbench`, `nvbench` or `gbench`."""
        return "adaptbench" if self.context["adaptbench"] else str(self.context["source"]["format"])

    @property
    def warnings(self) -> list[ResultWarning]:
        """Warnings about the file itself, such as `edited`. Each result has its own."""
        return list(self._warnings)

    @property
    def record(self) -> dict[str, Any]:
        """The whole run as JSON values, laid out as in a results file."""
        return self._document

    def speedup(self, result: Result | str) -> float | None:
        """The time of the result's baseline over its own; None with no measured baseline."""
        result = self[result] if isinstance(result, str) else result
        baseline = self._by_name.get(result.record["baseline"])
        if baseline is None or baseline.device != result.device or not (baseline.seconds and result.seconds):
            return None
        return baseline.seconds / result.seconds

    def rows(self) -> list[dict[str, Any]]:
        """One flat row a result, for `pandas.DataFrame(run.rows())` or `polars.DataFrame(run.rows())`.

        Polars takes its types from the first 100 rows: with more, give it `infer_schema_length=None`.
        """
        return rows(self)

    def __repr__(self) -> str:
        from adaptbench.reports.terminal.display import run_text

        return run_text(self)

    def _repr_html_(self) -> str:
        from adaptbench.reports.terminal.display import run_html

        return run_html(self)
