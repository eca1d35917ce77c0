"""A compiled kernel, and its launches."""

import numbers
import os
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from adaptbench.backends.cuda.compile import nvrtc
from adaptbench.backends.cuda.compile.arguments import Slots, pack_all
from adaptbench.backends.cuda.compile.parameters import KERNELS, Parameter
from adaptbench.backends.cuda.driver.api import CudaError, check, driver
from adaptbench.backends.cuda.driver.device import context_id, current_device
from adaptbench.backends.cuda.driver.streams import timed_stream
from adaptbench.errors import NoGpuError, UsageError

Extent = int | Sequence[int]

_DEFAULT_SHARED_BYTES = 48 << 10


class Launch:
    """A kernel with its arguments packed once, so that a launch costs one driver call."""

    def __init__(self, name: str, configuration: tuple[Any, ...], slots: Slots) -> None:
        self._name, self._configuration = name, configuration
        self._held, self.slots, self._address = slots, slots.values, slots.address
        self._launch = driver().cuLaunchKernel

    def on(self, stream: Any) -> None:
        returned = self._launch(*self._configuration, stream, self._address, 0)
        if returned[0]:
            try:
                check(returned)
            except CudaError as error:
                _, *shape, shared = self._configuration
                where = f"grid {shape[:3]}, block {shape[3:]}, {shared} shared bytes"
                raise CudaError(f"Launching {self._name} ({where}) failed: {error}") from None


class Kernel:
    """A `__global__` function. Make one with `compile`."""

    def __init__(self, source: str, name: str, options: tuple[str, ...], file: Path | None) -> None:
        self.name = name
        self._source, self._options, self._file = source, options, file
        self._loaded: dict[int, tuple[Any, tuple[Parameter, ...]]] = {}  # by context

    def bind(
        self, *arguments: object, grid: Extent, block: Extent, shared_bytes: int = 0, stream: object = None
    ) -> Callable[[], None]:
        """Return a callable that launches the kernel, by default on the stream that is being timed.

        Arguments are arrays on the GPU, from here or any framework, and scalars, which are converted to
        the parameters' types.
        """
        launch = self._prepare(arguments, grid, block, shared_bytes)
        return lambda: launch.on(int(timed_stream(stream)))

    def _prepare(self, arguments: Sequence[object], grid: Extent, block: Extent, shared_bytes: int) -> Launch:
        function, parameters = self._load()
        slots = pack_all(self.name, arguments, parameters)
        if shared_bytes > _DEFAULT_SHARED_BYTES:
            cu = driver()
            limit = cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            if shared_bytes > check(cu.cuFuncGetAttribute(limit, function)):
                check(cu.cuFuncSetAttribute(function, limit, shared_bytes))
        configuration = (function, *_three("grid", grid), *_three("block", block), int(shared_bytes))
        return Launch(self.name, configuration, slots)

    def _load(self) -> tuple[Any, tuple[Parameter, ...]]:
        context = context_id()
        if context not in self._loaded:
            capability = current_device().capability
            compiled = nvrtc.build(self._source, self.name, capability, self._options, self._file)
            function = check(driver().cuModuleGetFunction(_module(context, compiled.image), compiled.symbol))
            self._loaded[context] = function, compiled.parameters
        return self._loaded[context]


@cache
def _module(context: int, image: bytes) -> Any:
    """Loaded once, so that a benchmark that compiles in every specialization takes no more memory."""
    return check(driver().cuModuleLoadData(image))


def compile(source: str | os.PathLike[str], name: str, *, options: Sequence[str] = ()) -> Kernel:
    """Compile one kernel from CUDA C++ text or a .cu file, and raise CompileError with the log if it fails.

    `name` is as in C++, such as "copy" or "reduce<float, 256>". `options` go to NVRTC. With no GPU, as when
    a file is only listed, compiling waits until `bind`.
    """
    file = None
    if not isinstance(source, str) or (source.endswith((".cu", ".cuh")) and "\n" not in source):
        file = Path(source).absolute()
        try:
            source = file.read_text("utf-8-sig", errors="replace")
        except OSError as error:
            raise UsageError(f"{file} cannot be read: {error.strerror}.") from None
    kernel = Kernel(source, name, tuple(options.split() if isinstance(options, str) else options), file)
    try:
        driver()
    except NoGpuError:
        return kernel
    kernel._load()
    return kernel


def own_launch(stem: str, *arguments: object, grid: Extent = 1, block: Extent = 1) -> Launch:
    """Prepare a launch of one of the engine's kernels."""
    return compile(KERNELS / f"{stem}.cu", f"adaptbench_{stem}")._prepare(arguments, grid, block, 0)


def _three(what: str, extent: Extent) -> tuple[int, ...]:
    extents = tuple(extent) if isinstance(extent, tuple | list) else (extent,)
    whole = all(isinstance(e, numbers.Integral) and 0 < int(e) < 1 << 31 for e in extents)
    if not whole or not 1 <= len(extents) <= 3:
        raise UsageError(f"{what} must be one to three positive integers, not {extent!r}.")
    return (*(int(e) for e in extents), 1, 1)[:3]
