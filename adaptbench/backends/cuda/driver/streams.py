"""Which stream is timed, and making frameworks launch on another one."""

import numbers
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from adaptbench.errors import UsageError

PER_THREAD_STREAM = 2
DEFAULT_STREAMS = (0, 1, PER_THREAD_STREAM)  # the legacy one has two handles
_timing = threading.local()


class Stream(int):
    """A stream's handle, which also speaks the `__cuda_stream__` protocol."""

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, int(self)


def active_torch() -> Any:
    """PyTorch, if the user's code has put it on a GPU."""
    torch = sys.modules.get("torch")
    return torch if hasattr(torch, "cuda") and torch.cuda.is_initialized() else None  # type: ignore[union-attr]


def timed_stream(given: object) -> Stream:
    """The given stream, or the one that code launches on by default."""
    if given is not None:
        return Stream(_handle(given))
    if (timing := getattr(_timing, "stream", None)) is not None:
        return Stream(timing)
    if (torch := active_torch()) and (handle := torch.cuda.current_stream().cuda_stream):
        return Stream(handle)
    cupy = sys.modules.get("cupy")
    return Stream(cupy.cuda.get_current_stream().ptr if cupy else 0)


def _handle(stream: Any) -> int:
    if (protocol := getattr(stream, "__cuda_stream__", None)) is not None:
        return int((protocol() if callable(protocol) else protocol)[1])
    for attribute in ("cuda_stream", "ptr", "handle"):  # PyTorch, CuPy and Numba before the protocol
        if hasattr(stream, attribute):
            handle = getattr(stream, attribute)
            return int(getattr(handle, "value", handle) or 0)
    is_handle = isinstance(stream, numbers.Integral) and not isinstance(stream, bool) and int(stream) >= 0
    if is_handle or type(stream).__name__ in ("CUstream", "cudaStream_t"):
        return int(stream)
    raise UsageError(f"stream must be a CUDA stream's handle or have __cuda_stream__, not {stream!r}.")


@contextmanager
def timing(stream: int, *, redirect: bool = False) -> Iterator[None]:
    """Make `stream` the default of our own kernels, and with `redirect` of PyTorch, Triton and CuPy too."""
    before = getattr(_timing, "stream", None)
    _timing.stream = stream
    try:
        with ExitStack() as stack:
            if redirect and (torch := active_torch()):
                stack.enter_context(torch.cuda.stream(torch.cuda.ExternalStream(int(stream))))
            if redirect and (cupy := sys.modules.get("cupy")):
                adopt = getattr(cupy.cuda.Stream, "from_external", cupy.cuda.ExternalStream)
                stack.enter_context(adopt(Stream(stream)))
            yield
    finally:
        _timing.stream = before
