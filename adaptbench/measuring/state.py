"""What a benchmark function is handed."""

from collections.abc import Callable, Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any, NoReturn

import numpy as np

from adaptbench.backends import open_backend
from adaptbench.engine.task import Task
from adaptbench.errors import MeasurementError, UsageError
from adaptbench.measuring.counts import Counts, amount, dtype_name, figure, whole
from adaptbench.settings import Settings
from adaptbench.suite.naming import encodable


class Skip(BaseException):
    """Raised by `State.skip`. It is no Exception, so that a benchmark's own handlers let it through."""


class State:
    """One specialization's link to the engine. adaptbench makes it; a benchmark calls `run` on it once."""

    def __init__(
        self,
        device: str,
        settings: Settings,
        options: Mapping[str, Any],
        counts: Counts,
        runner: Callable[[Task], None],
    ) -> None:
        self._device, self._settings, self._counts, self._runner = device, settings, counts, runner
        self._options = MappingProxyType(dict(options))
        self._has_run = False

    @property
    def size(self) -> int:
        """The input size in bytes that the user asked for with --size."""
        return self._settings.size

    @property
    def seed(self) -> int:
        return self._settings.seed

    @cached_property
    def rng(self) -> np.random.Generator:
        """A NumPy generator seeded by --seed, the same for every specialization."""
        return np.random.default_rng(self.seed)

    @property
    def options(self) -> Mapping[str, Any]:
        """The benchmark's own options."""
        return self._options

    @property
    def settings(self) -> Settings:
        """This specialization's settings, as read-only attributes under their usual names."""
        return self._settings

    @property
    def stream(self) -> int | None:
        """The handle of the stream that `run` times by default, with `__cuda_stream__`; else None."""
        return open_backend(self._device).default_stream(self._settings)

    def set_items(self, count: int) -> None:
        """Declare how many items one call processes."""
        self._counts.items = whole(count, "set_items")

    def add_reads(self, nbytes: int) -> None:
        """Declare bytes that one call reads."""
        self._counts.bytes_read = (self._counts.bytes_read or 0) + whole(nbytes, "add_reads")

    def add_writes(self, nbytes: int) -> None:
        """Declare bytes that one call writes."""
        self._counts.bytes_written = (self._counts.bytes_written or 0) + whole(nbytes, "add_writes")

    def add_flops(self, count: float, dtype: object = "float32") -> None:
        """Declare floating-point operations of one call. The dtype picks the ceiling; "tf32" is one."""
        name, flops = dtype_name(dtype), self._counts.flops
        flops[name] = flops.get(name, 0.0) + amount(count, "add_flops")

    def record(self, /, **figures: object) -> None:
        """Add figures of your own, such as `tile=128`, as columns. It may come before `run` or after it."""
        for name, value in figures.items():
            if not name.strip():
                raise UsageError("state.record needs a name for each figure.")
            self._counts.recorded[encodable(name)] = figure(value, name)

    def skip(self, reason: str) -> NoReturn:
        """Leave the benchmark, and list this specialization as skipped."""
        raise Skip(str(reason))

    def run(
        self,
        fn: Callable[..., object],
        *,
        inputs: Callable[[], object] | None = None,
        reset: Callable[..., object] | None = None,
        check: Callable[..., object] | None = None,
        buffers: Callable[[], object] | None = None,
        stream: object = None,
        backward: bool = False,
        reference: Callable[..., object] | None = None,
        rtol: float | None = None,
        atol: float | None = None,
    ) -> None:
        """Measure `fn`.

        `inputs` returns a fresh tuple of arguments for `fn` and `reference`. Inputs that `fn` changes in
        place are restored before every launch, and then `reset` runs, both untimed. `check` runs untimed
        after launches; it fails the specialization by raising, or by returning a false value other than None.
        `buffers` returns a fresh tuple of arguments for `fn`, which is rotated over enough of them to keep
        the cache cold; a `reset` or `check` that takes arguments is given them too. `stream` is a handle or
        a `__cuda_stream__` object, for work that is not launched on the current stream. With `backward`,
        `fn` is a PyTorch forward pass: it runs untimed before every launch, and its backward pass is timed.

        `reference` returns what `fn` must return: numbers, arrays, or tuples of them. With `backward` it is a
        forward pass too, and gradients are compared. An element may be off by `atol + rtol * abs(expected)`,
        which by default follow the dtype and the size of the expected values.
        """
        if self._has_run:
            raise MeasurementError("state.run was called twice. Make each callable a value of an axis.")
        self._has_run = True
        self._runner(Task(fn, reset, check, buffers, stream, backward, reference, rtol, atol, inputs))
