"""Results as users hold them. They show themselves at the prompt and in a notebook."""

import os
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, overload

from adaptbench.errors import UsageError
from adaptbench.record.result import ResultView
from adaptbench.record.run import RunView


class Result(ResultView):
    """One specialization's figures. What was not measured is None, and `record` holds all the rest."""

    __slots__ = ()

    def __repr__(self) -> str:
        from adaptbench.reports.terminal.display import result_text

        return result_text(self)

    def _repr_html_(self) -> str:
        from adaptbench.reports.terminal.display import result_html

        return result_html(self)


class Run(RunView):
    """The measured results of a run, by position or by name."""

    _result_type = Result

    if TYPE_CHECKING:

        def __iter__(self) -> Iterator[Result]: ...
        @overload  # type: ignore[override]
        def __getitem__(self, key: int | str) -> Result: ...
        @overload
        def __getitem__(self, key: slice) -> list[Result]: ...
        def __getitem__(self, key: int | str | slice) -> Result | list[Result]: ...

    def speedup_ci95(self, result: ResultView | str) -> tuple[float, float] | None:
        """The 95% interval of `speedup`; None for a baseline itself, and where it has no upper end."""
        from adaptbench.analysis.speedups import speedup_ci95

        return speedup_ci95(self, result)

    def rows(self) -> list[dict[str, Any]]:
        """One flat row a result, for `pandas.DataFrame(run.rows())` or `polars.DataFrame(run.rows())`.

        Polars takes its types from the first 100 rows: with more, give it `infer_schema_length=None`.
        """
        from adaptbench.analysis.speedups import run_rows

        return run_rows(self)

    def __repr__(self) -> str:
        from adaptbench.reports.terminal.display import run_text

        return run_text(self)

    def _repr_html_(self) -> str:
        from adaptbench.reports.terminal.display import run_html

        return run_html(self)


class FileWarning(UserWarning):
    """A results file was opened, but may not hold what was measured."""


def load(path: str | os.PathLike[str]) -> Run:
    """Read the JSON of adaptbench, Primbench, NVBench or Google Benchmark. `-` is standard input.

    Raises UsageError with the cause if it cannot be read. A file whose values were changed after the run
    opens with a Python warning, which is also in `Run.warnings`.
    """
    from adaptbench.experiment.saved import open_run

    if not isinstance(path, str | bytes | os.PathLike):
        raise UsageError(f"load takes the path of a results file, not {type(path).__name__}.")
    run = open_run(os.fsdecode(path))
    for warning in run.warnings:
        warnings.warn(warning.message, FileWarning, stacklevel=2)
    return Run(run.record, run.warnings)
