"""CUDA C++ with no framework: compile a kernel, move arrays, and bind a launch.

    kernel = cuda.compile(Path("scale.cu"), "scale")
    x = cuda.to_device(numpy_array)
    launch = kernel.bind(x, 2.0, x.size, grid=-(-x.size // 256), block=256)

`build` does the same for host code, such as CUB's, with nvcc. Only the names in `__all__` are public.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from adaptbench.backends.cuda.compile.kernel import Kernel, compile
    from adaptbench.backends.cuda.driver.memory import DeviceArray, empty, to_device
    from adaptbench.cpp.functions import Library, build
    from adaptbench.errors import CompileError

__all__ = ["CompileError", "DeviceArray", "Kernel", "Library", "build", "compile", "empty", "to_device"]

_HOMES = {
    "CompileError": "errors",
    "DeviceArray": "backends.cuda.driver.memory",
    "Kernel": "backends.cuda.compile.kernel",
    "Library": "cpp.functions",
    "build": "cpp.functions",
    "compile": "backends.cuda.compile.kernel",
    "empty": "backends.cuda.driver.memory",
    "to_device": "backends.cuda.driver.memory",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'adaptbench.cuda' has no attribute {name!r}")
    return getattr(import_module(f"adaptbench.{_HOMES[name]}"), name)
