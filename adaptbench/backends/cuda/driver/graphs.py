"""Captures callables into CUDA graphs."""

import warnings
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from adaptbench.backends.cuda.driver.api import check, driver
from adaptbench.backends.cuda.driver.streams import active_torch


class Graph:
    """What a callable launched on a stream, replayed by calling this."""

    def __init__(self, call: Callable[[], object], stream: int) -> None:
        cu = driver()
        check(cu.cuStreamBeginCapture(stream, cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL))
        try:
            self._result = call()  # kept, since a replay writes to its memory
        finally:
            ended = cu.cuStreamEndCapture(stream)
        graph = check(ended)
        self._stream = cu.CUstream(stream)
        self._executable = check(cu.cuGraphInstantiate(graph, 0))
        check(cu.cuGraphDestroy(graph))
        weakref.finalize(self, cu.cuGraphExecDestroy, self._executable).atexit = False

    def __call__(self) -> object:
        check(driver().cuGraphLaunch(self._executable, self._stream))
        return self._result


def capture(calls: Sequence[Callable[[], object]], stream: int) -> list[Callable[..., object]]:
    """One replay for each call. The frameworks must already be launching on `stream`."""
    if torch := active_torch():
        pool = torch.cuda.graph_pool_handle()
        return [_through_torch(torch, call, pool) for call in calls]
    return [Graph(call, stream) for call in calls]


def _through_torch(torch: Any, call: Callable[[], object], pool: object) -> Callable[[], object]:
    """PyTorch's allocator and random generators must know of a capture."""
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin(pool, capture_error_mode="thread_local")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The CUDA Graph is empty")  # we report that as no_work
        try:
            result = call()
        except BaseException:
            with suppress(Exception):
                graph.capture_end()
            raise
        graph.capture_end()
    return lambda: (graph.replay(), result)[1]
