"""cuda.build: a file's extern "C" functions, called from Python."""

import ctypes
import os
import sys
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from adaptbench.backends.cuda.compile.arguments import pack_all
from adaptbench.backends.cuda.compile.parameters import Parameter
from adaptbench.backends.cuda.driver.device import current_context
from adaptbench.backends.cuda.driver.streams import timed_stream
from adaptbench.cpp import abi
from adaptbench.cpp.building import build_all, split_flags
from adaptbench.cpp.library import Loaded
from adaptbench.engine.task import CompiledCall
from adaptbench.errors import NoGpuError, UsageError, did_you_mean


class Function:
    """An extern "C" function. An exception or a CUDA error in it raises MeasurementError."""

    def __init__(self, handle: ctypes.CDLL, name: str) -> None:
        self.name = name
        signature = handle[f"adaptbench_signature_{name}"]
        signature.restype = ctypes.POINTER(ctypes.c_int)
        self._returned, *self._parameters = map(Parameter.decode, takewhile((-1).__ne__, signature()))
        self._repeat = handle[f"adaptbench_repeat_{name}"]
        pointer = ctypes.c_void_p
        self._repeat.argtypes = [abi.EngineFunction, pointer, pointer, ctypes.c_bool, ctypes.c_longlong]
        self._repeat.restype = ctypes.c_double

    def __call__(self, *arguments: object) -> Any:
        return self.bind(*arguments)()

    def bind(self, *arguments: object) -> "BoundFunction":
        """Convert the arguments once, and return a callable that takes none.

        A cudaStream_t that is None, or is last and left out, is the stream that is being timed.
        """
        if len(arguments) == len(self._parameters) - 1 and self._parameters[-1].kind == "stream":
            arguments += (None,)
        return BoundFunction(self, arguments)


class BoundFunction(CompiledCall):
    def __init__(self, function: Function, arguments: Sequence[object]) -> None:
        self.__name__, self._function, self._engine = function.name, function, abi.Engine()
        self._slots = pack_all(function.name, arguments, function._parameters, on_host=True)
        self._streams = [
            ctypes.c_size_t.from_buffer(slot)
            for slot, value, parameter in zip(
                self._slots.values, arguments, function._parameters, strict=True
            )
            if parameter.kind == "stream" and value is None
        ]
        self._result = ctypes.create_string_buffer(max(function._returned.size, 1))
        self._fixed = (self._engine.function, self._slots.address, self._result, _share_context())

    def __call__(self) -> Any:
        self.repeat(1)
        returned = self._function._returned
        return _unpack(self._result.raw, returned) if returned.size else None

    def repeat(self, count: int) -> float:
        for stream in self._streams:
            stream.value = timed_stream(None)
        secs: float = self._function._repeat(*self._fixed, count)
        if secs == abi.HAS_FAILED:
            self._engine.raise_error(self.__name__)
        return secs


class Library:
    """A built file, whose extern "C" functions are its attributes. Make one with `build`."""

    def __init__(self, source: Path, functions: dict[str, Function]) -> None:
        self._source = source
        vars(self).update(functions)

    def __getattr__(self, name: str) -> Function:
        known = [other for other, value in vars(self).items() if isinstance(value, Function)]
        hint = did_you_mean(name, known) or f" It has {', '.join(known)}."
        raise AttributeError(f'{vars(self).get("_source")} defines no extern "C" function {name}.{hint}')


def build(source: str | os.PathLike[str], *, options: Sequence[str] = ()) -> Library:
    """Build a .cu file with nvcc, unless it is cached, and raise CompileError with the log if that fails.

    Its extern "C" functions take arrays, from here or any framework, and scalars. `options` go to nvcc.
    """
    file = Path(source).resolve()
    if not os.path.isfile(file):
        raise UsageError(f"{source}: no such file. cuda.build takes the path of a .cu file.")
    flags = split_flags([options]) if isinstance(options, str) else list(map(os.fspath, options))
    (built,) = build_all([file], flags, functions=True)
    if not built.functions:
        raise UsageError(f'{source} defines no extern "C" host function. For a kernel, use cuda.compile.')
    handle = Loaded(built, source).handle
    return Library(file, {name: Function(handle, name) for name in built.functions})


def _share_context() -> bool:
    """Whether there is a GPU. The library's CUDA runtime takes the context that is current."""
    try:
        current_context()
    except NoGpuError:
        return False
    return True


def _unpack(raw: bytes, returned: Parameter) -> Any:
    if returned.kind in ("float", "half"):
        return np.frombuffer(raw, returned.dtype)[0].item()
    if returned.kind in ("struct", "bfloat16"):
        return raw
    return int.from_bytes(raw, sys.byteorder, signed=returned.kind == "integer")
