"""The kernels of kernels.cu, compiled by CuPy and launched on PyTorch's current stream.

Nothing here uses adaptbench, and any tool that can time PyTorch can time these, graph capture included.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import cupy
import numpy as np
import torch

BLOCK = 256


@cache
def _module() -> Any:
    return cupy.RawModule(code=Path(__file__).with_name("kernels.cu").read_text())


def bind(name: str, *arguments: torch.Tensor | np.uint64 | int, threads: int = 1) -> Callable[[], None]:
    """Return a callable that launches the kernel on at least `threads` threads."""
    function = _module().get_function(name).kernel
    values = tuple(map(_value, arguments))
    grid, block = (-(-threads // BLOCK),), (min(threads, BLOCK),)
    device = torch.cuda.current_device()
    # CuPy reads only `ptr`, so the call costs the host little: tools that time the host are not handicapped.
    stream = SimpleNamespace(ptr=0, tensors_kept_alive=arguments)

    def launch() -> None:
        stream.ptr = torch._C._cuda_getCurrentRawStream(device)
        function(grid, block, values, stream=stream)

    return launch


def _value(argument: torch.Tensor | np.uint64 | int) -> np.integer:
    if isinstance(argument, torch.Tensor):
        return np.uint64(argument.data_ptr())
    return np.int32(argument) if isinstance(argument, int) else argument


def reading(name: str, nbytes: int) -> Callable[[], None]:
    """Bind one of the kernels that read `nbytes` of random floats, four a thread."""
    data, sink = torch.rand(nbytes // 4, device="cuda"), torch.zeros(1, device="cuda")
    return bind(name, data, sink, nbytes // 16, threads=nbytes // 16)


def l2_bytes() -> int:
    return torch.cuda.get_device_properties(torch.cuda.current_device()).L2_cache_size


def machine() -> dict[str, Any]:
    """The card and the libraries, for the JSON."""
    return {
        "gpu": torch.cuda.get_device_name(),
        "l2_bytes": l2_bytes(),
        "cuda": torch.version.cuda,
        "torch": str(torch.__version__),
        "cupy": cupy.__version__,
    }
