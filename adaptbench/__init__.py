"""Adaptive GPU kernel benchmarking: the truest figure, soonest."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from adaptbench.errors import AdaptbenchError, MeasurementError, NoGpuError, UsageError
from adaptbench.record import hooks as _hooks
from adaptbench.version import __version__ as __version__

if TYPE_CHECKING:
    from adaptbench.measuring.compare import compare
    from adaptbench.measuring.do_bench import do_bench
    from adaptbench.measuring.measure import measure
    from adaptbench.measuring.state import State
    from adaptbench.record.io.load import load
    from adaptbench.record.result import Result
    from adaptbench.record.run import Run
    from adaptbench.results.ranking import Ranking
    from adaptbench.results.tuning import Tuning
    from adaptbench.runner.tuning.search import tune
    from adaptbench.suite.decorator import benchmark

__all__ = [
    "AdaptbenchError",
    "MeasurementError",
    "NoGpuError",
    "Ranking",
    "Result",
    "Run",
    "State",
    "Tuning",
    "UsageError",
    "benchmark",
    "compare",
    "do_bench",
    "load",
    "measure",
    "tune",
]

# Names load on first use, so that `--help` and a pytest run that measures nothing pay for no NumPy.
_HOMES = {
    "Ranking": "results.ranking",
    "Result": "record.result",
    "Run": "record.run",
    "State": "measuring.state",
    "Tuning": "results.tuning",
    "benchmark": "suite.decorator",
    "compare": "measuring.compare",
    "do_bench": "measuring.do_bench",
    "load": "record.io.load",
    "measure": "measuring.measure",
    "tune": "runner.tuning.search",
}


def __getattr__(name: str) -> Any:
    if name == "cuda":
        return import_module("adaptbench.cuda")
    if name not in _HOMES:
        raise AttributeError(f"module 'adaptbench' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"adaptbench.{_HOMES[name]}"), name)
    return value


def _render(value: Any, form: _hooks.Form) -> str:
    from adaptbench.reports.terminal.display import render

    return render(value, form)


def _speedup_interval(result: "Result", baseline: "Result") -> tuple[float, float] | None:
    from adaptbench.comparing.comparison import speedup_interval

    return speedup_interval(result, baseline)


_hooks.Hooks.render, _hooks.Hooks.speedup_interval = _render, _speedup_interval


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
