"""Where declared benchmarks are kept: on the module whose top-level code declared them."""

import os
import sys
from dataclasses import replace
from types import FrameType, FunctionType, ModuleType
from typing import Any

from adaptbench.suite.benchmark import Benchmark

_KEY = "__adaptbench__"


def register(benchmark: Benchmark) -> None:
    """Add `benchmark` to the running module. In a notebook or at the prompt it replaces its namesake."""
    namespace = _running_module()
    declared: list[Benchmark] = namespace.setdefault(_KEY, [])
    if namespace.get("__name__") == "__main__":
        declared[:] = [other for other in declared if other.name != benchmark.name]
    declared.append(replace(benchmark, home=os.path.realpath(namespace.get("__file__") or "")))


def declared_in(module: ModuleType) -> list[Benchmark]:
    """The benchmarks that `module` declared, then those that it imported by name."""
    found: list[Benchmark] = list(vars(module).get(_KEY, ()))
    functions = {value for value in vars(module).values() if type(value) is FunctionType}
    for home in sorted({str(function.__module__) for function in functions} - {module.__name__}):
        theirs = getattr(sys.modules.get(home), "__dict__", {}).get(_KEY, ())
        found += [b for b in theirs if type(b.function) is FunctionType and b.function in functions]
    return found


def _running_module() -> dict[str, Any]:
    # Not the function's own module: a factory in a helper module declares for the file that calls it.
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        module = sys.modules.get(frame.f_globals.get("__name__", ""))
        if frame.f_code.co_name == "<module>" and module is not None and vars(module) is frame.f_globals:
            return frame.f_globals
        frame = frame.f_back
    return vars(sys.modules["__main__"])
