"""The other half of kernels/include/adaptbench.hpp: its types, and answering its requests."""

import ctypes
import os
import sys
from collections.abc import Callable
from ctypes import CFUNCTYPE, POINTER, c_bool, c_char_p, c_double, c_longlong, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from adaptbench.errors import MeasurementError, UsageError

VERSION = 1
HAS_FAILED, SAID_FALSE = -1.0, -2.0  # what a call returns in place of its seconds

Scalar = bool | int | float | str

_REFUSED = "If a launch was refused, check its grid, its block (1,024 threads at most) and its shared memory."
_ADVICE = {
    "cudaErrorInvalidConfiguration": _REFUSED,
    "cudaErrorInvalidValue": _REFUSED,
    "cudaErrorLaunchOutOfResources": "The block has too many threads for the kernel's registers.",
    "cudaErrorIllegalAddress": "compute-sanitizer can find the access.",
    "cudaErrorNoKernelImageForDevice": "It was built for another GPU.",
    "cudaErrorInsufficientDriver": "Build with an nvcc that is no newer than the driver's CUDA.",
}


class Value(ctypes.Structure):
    _fields_ = (("kind", ctypes.c_char), ("integer", c_longlong), ("number", c_double), ("text", c_char_p))

    def read(self) -> Scalar:
        if self.kind == b"s":
            return _text(self.text)
        if self.kind == b"f":  # by its shortest text, so that 0.1f is 0.1 and not 0.10000000149
            shorter = (float(f"{self.number:.{digits}g}") for digits in range(1, 10))
            return next((n for n in shorter if ctypes.c_float(n).value == self.number), float(self.number))
        if self.kind == b"d":
            return float(self.number)
        whole = int(self.integer)
        return bool(whole) if self.kind == b"b" else whole % (1 << 64) if self.kind == b"u" else whole


class Hook(ctypes.Structure):
    """The header's Callable."""

    _fields_ = (("repeat", CFUNCTYPE(c_double, c_void_p, c_longlong)), ("target", c_void_p))


class Array(ctypes.Structure):
    _fields_ = (
        ("address", c_size_t),
        ("count", c_size_t),
        ("item_bytes", c_size_t),
        ("kind", ctypes.c_char),
        ("is_on_gpu", c_bool),
    )

    @property
    def dtype(self) -> str:
        kind = {b"i": "int", b"u": "uint", b"f": "float", b"B": "bfloat"}.get(self.kind)
        return f"{kind}{8 * self.item_bytes}" if kind else "bool"


EngineFunction = CFUNCTYPE(None, c_char_p, c_char_p, POINTER(Value), POINTER(c_bool))


class Engine:
    """What C++ calls. An exception cannot pass through C++, so it waits here while that unwinds."""

    def __init__(self, answer: Callable[[str, str, Value], None] | None = None) -> None:
        # The callback must not refer to this object: the cycle would keep a benchmark's arrays alive.
        errors: list[BaseException] = []

        def callback(request: bytes, name: bytes, value: Any, done: Any) -> None:
            try:
                if request == b"fail" or answer is None:
                    raise CppError(_text(name))
                answer(request.decode(), _text(name), value[0])
                done[0] = True
            except BaseException as error:
                errors.append(error)

        self.function, self._errors = EngineFunction(callback), errors

    def raise_error(self, what: str | None = None) -> None:
        """Raise the first error that waits, if any. `what` names the part of the user's code that ran."""
        if not self._errors:
            return
        del self._errors[1:]
        if what and isinstance(self._errors[0], CppError):
            cause = str(self._errors.pop()).rstrip(".")
            advice = next((words for name, words in _ADVICE.items() if name in cause), "")
            raise MeasurementError(f"{what} failed: {cause}. {advice}".strip())
        raise self._errors.pop()

    def enter(self, what: str, entry_point: Callable[..., None], *arguments: object) -> None:
        """Call a function of the header that makes requests."""
        earlier = sys.unraisablehook

        # A signal that came during C++ is handled as the callback begins, before its `try`.
        def keep(unraisable: Any) -> None:
            if "ctypes callback" in (unraisable.err_msg or ""):
                self._errors.append(unraisable.exc_value)
            else:
                earlier(unraisable)

        sys.unraisablehook = keep
        try:
            entry_point(self.function, *arguments)
        finally:
            sys.unraisablehook = earlier
        self.raise_error(what)


class CppError(Exception):
    """An exception or a CUDA error on the other side."""


def load(file: Path, shown: object) -> ctypes.CDLL:
    """Load a library that was built with the header. That makes no CUDA call."""
    try:
        library = ctypes.CDLL(os.path.abspath(file))
    except OSError as error:
        raise UsageError(f"Cannot load {shown}: {str(error).removeprefix(f'{file}: ')}.") from None
    if not hasattr(library, "adaptbench_abi_version"):
        raise UsageError(
            f"{shown} has no benchmarks. Include <adaptbench.hpp>, and declare one with ADAPTBENCH(function)."
        )
    if (version := library.adaptbench_abi_version()) != VERSION:
        raise UsageError(
            f"{shown} was built with version {version} of adaptbench.hpp, and this adaptbench has version "
            f"{VERSION}. Build it again with the header in the folder that adaptbench --include-dir prints."
        )
    library.adaptbench_describe.argtypes = [EngineFunction]
    library.adaptbench_run.argtypes = [EngineFunction, c_size_t, c_size_t, c_bool]
    library.adaptbench_describe.restype = library.adaptbench_run.restype = None
    return library


def _text(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="backslashreplace")
