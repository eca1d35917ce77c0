"""Notices when a Triton launch is about to compile, and describes that compilation as a job.

In Triton 3, `compile` calls its source's `make_ir` only after it has missed the cache on disk. Where a
version differs from what is expected here, the launch compiles as it always does.
"""

import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

Defer = Callable[[dict[Hashable, Callable[[], object]]], None]

_first_sources: WeakValueDictionary[int, Any] = WeakValueDictionary()  # of each kernel, while its job waits


@contextmanager
def installed(defer: Defer) -> Iterator[None]:
    source = getattr(sys.modules.get("triton.compiler.compiler"), "ASTSource", None)
    kinds = [source, *source.__subclasses__()] if isinstance(source, type) else []
    originals = {kind: vars(kind)["make_ir"] for kind in kinds if "make_ir" in vars(kind)}
    try:
        for kind, original in originals.items():
            kind.make_ir = _noticing(original, defer)  # type: ignore[attr-defined]
        yield
    finally:
        for kind, original in originals.items():
            kind.make_ir = original  # type: ignore[attr-defined]


def _noticing(make_ir: Callable[..., object], defer: Defer) -> Callable[..., object]:
    def noticing(source: Any, *args: Any, **kwargs: Any) -> object:
        jobs: dict[Hashable, Callable[[], object]] = {}
        with suppress(AttributeError, KeyError, ValueError):
            # A launch only: torch.compile calls `compile` too, and must not be abandoned halfway.
            if sys._getframe(2).f_globals["__name__"] == "triton.runtime.jit":
                known = sys._getframe(1).f_locals
                first = _first_sources.setdefault(id(source.fn), source) is source
                options = dict(vars(known["options"]))
                jobs[known["hash"]] = partial(_compile, source, known["target"], options, first)
        defer(jobs)
        return make_ir(source, *args, **kwargs)

    return noticing


def _compile(source: Any, target: Any, options: dict[str, Any], with_launcher: bool) -> None:
    triton = sys.modules["triton"]
    driver = triton.runtime.driver.active
    driver.get_current_target = lambda: target  # Kernels may ask, and a fork cannot ask the GPU.
    kernel = triton.compile(source, target=target, options=options)
    if with_launcher:  # It is C, which all of a kernel's configurations share, and takes most of a second.
        with suppress(Exception):
            driver.launcher_cls(kernel.src, kernel.metadata)
