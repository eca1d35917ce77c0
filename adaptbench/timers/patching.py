"""Puts the stand-ins in place: at once where a module has been imported, and else as it is."""

import inspect
import sys
import warnings
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import cached_property, wraps
from importlib.machinery import ModuleSpec
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from adaptbench.frameworks.ranks import has_other_ranks
from adaptbench.frameworks.signatures import signature_of
from adaptbench.frameworks.versions import SUPPORTED, major_and_minor

if TYPE_CHECKING:
    from adaptbench.timers.timing import Timer


class _Target(NamedTuple):
    package: str
    versions: tuple[tuple[int, int], tuple[int, int]]  # the first and the last whose contract we have read
    stand_in: str
    functions: Mapping[str, Mapping[str, object]]  # each with the stand-in's keywords


_IN_A_GRAPH = {"in_a_graph": True}
_INDUCTOR = "torch._inductor.runtime.benchmarking"
_TARGETS = {
    "triton.testing": _Target(
        "triton",
        (SUPPORTED["Triton"].first, SUPPORTED["Triton"].last),
        "do_bench",
        {
            "do_bench": {},
            "do_bench_proton": {},
            "do_bench_cudagraph": _IN_A_GRAPH,
            "do_bench_cudagraph_proton": _IN_A_GRAPH,
        },
    ),
    "flashinfer.testing.utils": _Target(
        "flashinfer",
        ((0, 2), (0, 7)),
        "bench_gpu_time",
        {
            "bench_gpu_time": {},
            "bench_gpu_time_with_cuda_event": {"way": "events"},
            "bench_gpu_time_with_cudagraph": {"way": "graph"},
            "bench_gpu_time_with_cupti": {"way": "cupti"},
        },
    ),
    "cupyx.profiler._time": _Target("cupy", ((12, 0), (14, 99)), "cupy_benchmark", {"benchmark": {}}),
}
KNOWN = (
    "triton.testing.do_bench and do_bench_cudagraph, FlashInfer's bench_gpu_time, and "
    "cupyx.profiler.benchmark"
)


class Patch:
    """In force from its making until `close`, or the end of a `with`. The keywords are those of `Timer`."""

    def __init__(self, **keywords: Any) -> None:
        self._keywords, self._undo, self._is_on = keywords, ExitStack(), True
        self._finding: set[str] = set()
        if any(isinstance(finder, Patch) for finder in sys.meta_path):
            return  # That one may be recording.
        sys.meta_path.insert(0, self)
        self._undo.callback(sys.meta_path.remove, self)
        for name in (*_TARGETS, _INDUCTOR):
            if name in sys.modules:
                self._patch(sys.modules[name])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._is_on = False
        self._undo.close()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        """As the first of the import system's finders."""
        if name not in (*_TARGETS, _INDUCTOR) or name in self._finding:
            return None
        self._finding.add(name)  # A diff's finder also asks all the others.
        try:
            finders = (finder for finder in list(sys.meta_path) if hasattr(finder, "find_spec"))
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        finally:
            self._finding.remove(name)
        if spec and (loader := spec.loader):
            execute = loader.exec_module
            loader.exec_module = lambda module: (execute(module), self._patch(module))[0]  # type: ignore[method-assign, func-returns-value]
        return spec

    @cached_property
    def _timer(self) -> "Timer":
        """It brings NumPy, which must wait until the program has set its variables."""
        from adaptbench.timers.timing import Timer

        return Timer(**self._keywords)

    def _patch(self, module: ModuleType) -> None:
        if not self._is_on:
            return
        if module.__name__ == _INDUCTOR and hasattr(module, "register_benchmarker"):

            def usual(benchmarker: Any, fn: Any, *, warmup: Any, rep: Any, **more: Any) -> Any:
                return benchmarker.benchmark_gpu(fn, warmup=warmup, rep=rep, **more)

            module.register_benchmarker("cuda", self._standing_in(usual, "inductors", {}), override=True)
        elif (target := _TARGETS.get(module.__name__)) and _is_known(target):
            for name in target.functions.keys() & vars(module).keys():
                self._replace(inspect.unwrap(vars(module)[name]), target.stand_in, target.functions[name])

    def _replace(self, function: FunctionType, name: str, keywords: Mapping[str, object]) -> None:
        """In place, since scripts import it by name and autotuners keep it."""
        code, defaults = function.__code__, function.__kwdefaults__
        theirs = FunctionType(code, function.__globals__, function.__name__, function.__defaults__)
        theirs.__kwdefaults__ = defaults
        function.__code__ = _passing_on.__code__
        function.__kwdefaults__ = {"_ours": self._standing_in(theirs, name, keywords)}
        function.__signature__ = signature_of(theirs)  # type: ignore[attr-defined]
        self._undo.callback(setattr, function, "__code__", code)
        self._undo.callback(setattr, function, "__kwdefaults__", defaults)

    def _standing_in(
        self, theirs: Callable[..., Any], name: str, keywords: Mapping[str, object]
    ) -> Callable[..., Any]:
        @wraps(theirs)
        def ours(*args: Any, **kwargs: Any) -> Any:
            given = signature_of(theirs).bind(*args, **kwargs)
            given.apply_defaults()
            if not self._is_on:  # Inductor has no way to take a benchmarker back.
                return theirs(*args, **kwargs)
            # Ranks must agree on their number of calls, and one stream's events cannot time two GPUs.
            if has_other_ranks() or len(given.arguments.get("devices") or ()) > 1:
                _say(f"{theirs.__name__} spans several ranks or GPUs")
                return theirs(*args, **kwargs)
            from adaptbench.timers import stand_ins

            return getattr(stand_ins, name)(self._timer, given.arguments, **keywords)

        return ours


def _is_known(target: _Target) -> bool:
    # CuPy 13 imports its timer before it has a version of its own.
    homes = (sys.modules.get(name) for name in (target.package, f"{target.package}._version"))
    version = str(next(filter(None, (getattr(home, "__version__", "") for home in homes)), "of no version"))
    (first, last), numbers = target.versions, major_and_minor(version)
    if not (is_known := first <= numbers <= last):
        _say(f"{target.package} {version} is no version that we know")
    return is_known


def _say(why: str) -> None:
    warnings.warn(f"adaptbench: {why}, so it keeps its own timer.", RuntimeWarning, stacklevel=2)


def _passing_on(*args: Any, _ours: Callable[..., Any], **kwargs: Any) -> Any:
    return _ours(*args, **kwargs)
