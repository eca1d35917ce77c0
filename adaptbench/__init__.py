"""Adaptive GPU kernel benchmarking: the truest figure, soonest."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from adaptbench.errors import AdaptbenchError, MeasurementError, NoGpuError, UsageError
from adaptbench.version import __version__ as __version__

if TYPE_CHECKING:
    from adaptbench.analysis.judgements import Judgement
    from adaptbench.api.capture import Capture, capture
    from adaptbench.api.compare import compare
    from adaptbench.api.do_bench import do_bench
    from adaptbench.api.judge import Judge
    from adaptbench.api.measure import measure
    from adaptbench.api.patch_timers import patch_timers
    from adaptbench.api.ranking import Ranking
    from adaptbench.api.results import Result, Run, load
    from adaptbench.api.tune import tune
    from adaptbench.api.tuning import Tuning
    from adaptbench.measuring.state import State
    from adaptbench.suite.decorator import benchmark

__all__ = [
    "AdaptbenchError",
    "Capture",
    "Judge",
    "Judgement",
    "MeasurementError",
    "NoGpuError",
    "Ranking",
    "Result",
    "Run",
    "State",
    "Tuning",
    "UsageError",
    "benchmark",
    "capture",
    "compare",
    "do_bench",
    "load",
    "measure",
    "patch_timers",
    "tune",
]

# Names load on first use, so that `--help` and a pytest run that measures nothing pay for no NumPy.
_HOMES = {
    "Capture": "api.capture",
    "Judge": "api.judge",
    "Judgement": "analysis.judgements",
    "Ranking": "api.ranking",
    "Result": "api.results",
    "Run": "api.results",
    "State": "measuring.state",
    "Tuning": "api.tuning",
    "benchmark": "suite.decorator",
    "capture": "api.capture",
    "compare": "api.compare",
    "do_bench": "api.do_bench",
    "load": "api.results",
    "measure": "api.measure",
    "patch_timers": "api.patch_timers",
    "tune": "api.tune",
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
