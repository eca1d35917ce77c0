"""The GPU memory that PyTorch and CuPy hold for live arrays: now, and at most during a call."""

import sys
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from typing import Any, Self

from adaptbench.frameworks.allocator_trace import replay_peak

_MOST_TRACE_ENTRIES = 1 << 20


def held_bytes() -> int | None:
    """None if neither framework is in use."""
    held = []
    # Here and below: allocators differ by version and configuration, and none of them may fail a benchmark.
    with suppress(Exception):
        if cuda := _torch_cuda():
            held.append(_counters(cuda)["current"])
    with suppress(Exception):
        if cupy := sys.modules.get("cupy"):
            held.append(cupy.get_default_memory_pool().used_bytes())
    return _total(held)


class PeakWatch:
    """Watches one call. Afterwards `peak_bytes` is the most that it held above what was held before it.

    It is None if neither framework is in use, or if one of them cannot tell.
    """

    def __init__(self) -> None:
        self.peak_bytes: int | None = None
        self._peaks: list[int | None] = []
        self._watches = ExitStack()

    def __enter__(self) -> Self:
        with suppress(Exception):
            if cuda := _torch_cuda():
                self._watch_torch(cuda)
        with suppress(Exception):
            if cupy := sys.modules.get("cupy"):
                self._watch_cupy(cupy)
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(Exception):
            self._watches.close()
            self.peak_bytes = _total(self._peaks)

    def _watch_torch(self, cuda: Any) -> None:
        """PyTorch's own peak is the user's and is never reset, so an earlier one may hide this call's."""
        before, native = _counters(cuda), cuda.get_allocator_backend() == "native"
        tracing = False
        with suppress(Exception):
            # A history that the user is recording is left alone: even reading it can take seconds.
            if native and not sys.modules["torch"]._C._cuda_isHistoryEnabled():
                record = cuda.memory._record_memory_history
                record("all", context=None, stacks="python", max_entries=_MOST_TRACE_ENTRIES)
                self._watches.callback(record, None, context=None, stacks="python")
                tracing = True

        def peak() -> int | None:
            after = _counters(cuda)
            allocated, freed = (after[key] - before[key] for key in ("allocated", "freed"))
            if after["peak"] > before["peak"]:
                return after["peak"] - before["current"]
            if native and not (allocated and freed):
                return allocated
            if not tracing:
                return None
            snapshot = cuda.memory._snapshot()
            trace = snapshot["device_traces"][cuda.current_device()]
            if len(trace) >= _MOST_TRACE_ENTRIES:
                return None
            return replay_peak(trace, snapshot["segments"], allocated + freed)

        self._watches.callback(lambda: self._peaks.append(peak()))

    def _watch_cupy(self, cupy: Any) -> None:
        held = [0]

        class Hook(cupy.cuda.MemoryHook):  # type: ignore[misc]
            name = "adaptbench"

            def malloc_postprocess(self, *, mem_size: int, mem_ptr: int, **_: object) -> None:
                held.append(held[-1] + (mem_size if mem_ptr else 0))

            def free_postprocess(self, *, mem_size: int, **_: object) -> None:
                held.append(held[-1] - mem_size)

        self._watches.enter_context(Hook())
        self._watches.callback(lambda: self._peaks.append(max(held)))


def _torch_cuda() -> Any:
    torch = sys.modules.get("torch")
    return torch.cuda if torch and torch.cuda.is_initialized() else None


def _counters(cuda: Any) -> dict[str, int]:
    """Bytes `current`, at the `peak`, and ever `allocated` and `freed`. memory_allocated() is much slower."""
    counters: dict[str, int] = cuda.memory_stats_as_nested_dict(cuda.current_device())["allocated_bytes"][
        "all"
    ]
    return counters


def _total(parts: Iterable[int | None]) -> int | None:
    parts = list(parts)
    return None if not parts or None in parts else sum(part or 0 for part in parts)
