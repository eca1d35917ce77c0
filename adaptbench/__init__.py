"""Adaptive GPU kernel benchmarking: the truest figure, soonest."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from adaptbench.errors import AdaptbenchError, MeasurementError, NoGpuError, UsageError

if TYPE_CHECKING:
    from adaptbench.api.compare import compare
    from adaptbench.api.do_bench import do_bench
    from adaptbench.api.measure import measure
    from adaptbench.results.load import load
    from adaptbench.results.ranking import Ranking
    from adaptbench.results.result import Result
    from adaptbench.results.run import Run
    from adaptbench.suite.decorator import benchmark
    from adaptbench.suite.state import State

__version__ = "0.1.0"

__all__ = [
    "AdaptbenchError",
    "MeasurementError",
    "NoGpuError",
    "Ranking",
    "Result",
    "Run",
    "State",
    "UsageError",
    "benchmark",
    "compare",
    "do_bench",
    "load",
    "measure",
]

# Names load on first use, so that `--help` and a pytest run that measures nothing pay for no NumPy.
_HOMES = {
    "Ranking": "results.ranking",
    "Result": "results.result",
    "Run": "results.run",
    "State": "suite.state",
    "benchmark": "suite.decorator",
    "compare": "api.compare",
    "do_bench": "api.do_bench",
    "load": "results.load",
    "measure": "api.measure",
}


def __getattr__(name: str) -> Any:
    if name == "cuda":
        return import_module("adaptbench.cuda")
    if name not in _HOMES:
        raise AttributeError(f"module 'adaptbench' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"adaptbench.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
