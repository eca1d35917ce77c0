"""What only the launch of a kernel tells: its machine code, its scalar arguments and its local memory."""

import ctypes
import re
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

from adaptbench.backends.cuda.driver.api import driver, driver_version
from adaptbench.backends.cuda.driver.device import current_device
from adaptbench.backends.cuda.profiling.cubin import Cubin
from adaptbench.backends.cuda.timing.cupti import DriverCall, readable

# The driver's functions that launch a kernel, with the words that hold the kernel and its arguments.
LAUNCHERS = {307: (0, 6), 442: (0, 6), 477: (0, 6), 478: (0, 6), 652: (1, 2), 653: (1, 2)}
_TELLS_PARAMETERS = (12, 4)  # the first driver that does
_WORD_BYTES = 8
# Where Linux maps memory. No size or count comes near, and a double with such bits is all but zero.
_ADDRESSES = range(1 << 40, 1 << 48)
_WITH_CONFIG = (652, 653)
_ATTRIBUTES_WORD, _ATTRIBUTE_BYTES = 5, 72  # in a CUlaunchConfig, where their count follows
# The bytes of a launch attribute's value: cooperative, a cluster's size, and overlap with the kernel before.
_ATTRIBUTE_SIZES = {2: 4, 4: 12, 6: 4}
_ENUM_BYTES = (2, 4)  # or a half of PyTorch's. An empty struct has one byte, of any value.
_SCALAR = re.compile(r"((un)?signed|bool|char|short|int|long|float|double|__half|__nv_bfloat16|const| )+")


class _Kernel(NamedTuple):
    name: str
    code_hash: str | None
    local_bytes: int | None
    scalars: list[tuple[int, int]] | None  # the place and size of each parameter that may be one


class Launched(NamedTuple):
    kernel: _Kernel
    scalars: bytes | None


class Launches:
    """CUPTI tells it of each launch, and meanwhile of the module that holds the kernel."""

    def __init__(self) -> None:
        self.seen: list[Launched] = []
        self._modules: dict[int, Cubin] = {}  # the latest last
        self._kernels: dict[int, _Kernel] = {}

    def see_module(self, number: int, size: int, address: int) -> None:
        if address:
            known = self._modules.pop(number, None)
            self._modules[number] = known or Cubin(ctypes.string_at(address, size))

    def see_launch(self, call: DriverCall) -> None:
        handle_at, values_at = LAUNCHERS[call.function]
        if not call.returning or not (handle := _word(call.arguments, handle_at)):
            return
        values = _word(call.arguments, values_at)
        if handle not in self._kernels:
            self._kernels[handle] = self._describe(handle, call.symbol)
        kernel, scalars = self._kernels[handle], None
        if kernel.scalars is not None and (values or not kernel.scalars):
            found = (ctypes.string_at(_word(values, place), size) for place, size in kernel.scalars)
            scalars = b"".join(value for value in found if not _is_address(value))
            scalars += _attributes(_word(call.arguments, 0)) if call.function in _WITH_CONFIG else b""
        self.seen.append(Launched(kernel, scalars))

    def _describe(self, handle: int, symbol: bytes) -> _Kernel:
        hashes = (module.code_hash(symbol) for module in reversed(self._modules.values()))
        name, sizes = readable(symbol), _parameter_sizes(handle)
        scalars = None if sizes is None else _scalars(sizes, name if symbol.startswith(b"_Z") else None)
        return _Kernel(name, next(filter(None, hashes), None), _local_bytes(handle), scalars)


def _word(address: int, place: int) -> int:
    return ctypes.c_uint64.from_address(address + place * _WORD_BYTES).value


def _is_address(value: bytes) -> bool:
    if len(value) < _WORD_BYTES:
        return False
    cu, number = driver(), int.from_bytes(value, "little")
    kind = cu.CUpointer_attribute.CU_POINTER_ATTRIBUTE_MEMORY_TYPE
    return number in _ADDRESSES or not cu.cuPointerGetAttribute(kind, number)[0]


def _attributes(config: int) -> bytes:
    first, found = _word(config, _ATTRIBUTES_WORD), b""
    for place in range(ctypes.c_uint32.from_address(config + (_ATTRIBUTES_WORD + 1) * _WORD_BYTES).value):
        at = first + place * _ATTRIBUTE_BYTES
        if size := _ATTRIBUTE_SIZES.get(kind := ctypes.c_int.from_address(at).value):
            found += bytes([kind]) + ctypes.string_at(at + _WORD_BYTES, size)
    return found


def _scalars(sizes: list[int], signature: str | None) -> list[tuple[int, int]] | None:
    """A struct is none, since its padding holds whatever was on the stack. None if they cannot be told."""
    types = list(_parameter_types(signature))[::-1] if signature and sizes else ["int"] * len(sizes)
    if len(types) != len(sizes):
        return None
    return [
        (place, size)
        for place, (size, kind) in enumerate(zip(sizes, types, strict=True))
        if (size <= _WORD_BYTES and _SCALAR.fullmatch(kind))
        or (size in _ENUM_BYTES and re.fullmatch(r"[\w: ]+", kind))
    ]


def _parameter_types(signature: str) -> Iterator[str]:
    """The last first."""
    depth, end = 0, len(signature) - 1
    for at in range(end, -1, -1):
        depth += (signature[at] in ")>}") - (signature[at] in "(<{")
        if not depth or (depth, signature[at]) == (1, ","):
            yield signature[at + 1 : end]
            end = at
        if not depth:
            return


def _parameter_sizes(handle: int) -> list[int] | None:
    """A launch takes a function, or a kernel that belongs to no one context, as the runtime's do."""
    cu = driver()
    if driver_version() < _TELLS_PARAMETERS:
        return None
    sizes: list[int] = []
    ask: Any = cu.cuKernelGetParamInfo if cu.cuFuncGetParamInfo(handle, 0)[0] else cu.cuFuncGetParamInfo
    for place in count():
        code, _, size = ask(handle, place)
        if code:
            break
        sizes.append(int(size))
    return sizes


def _local_bytes(handle: int) -> int | None:
    """An activity record has a place for it, but that reads zero."""
    cu = driver()
    local = cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES
    code, size = cu.cuFuncGetAttribute(local, handle)
    if code:
        code, size = cu.cuKernelGetAttribute(local, handle, current_device().ordinal)
    return None if code else int(size)
