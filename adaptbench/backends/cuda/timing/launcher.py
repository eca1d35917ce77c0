"""The half of a GPU timer that launches with the stream open: for the warm-up and the extra passes."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from time import perf_counter

from adaptbench.backends.cuda.driver.api import driver
from adaptbench.backends.cuda.driver.device import synchronize
from adaptbench.backends.cuda.driver.streams import timing
from adaptbench.backends.cuda.timing import escapes
from adaptbench.backends.cuda.timing.resources import TimingResources
from adaptbench.engine.protocols import Untimed
from adaptbench.engine.task import BoundCallable


class Launcher:
    _redirect = False
    _warming_up = True
    # What the warm-up's latest call showed.
    _usual = Untimed(0.0, 0.0)
    _kernels = 0
    _uses_jax = False

    def __init__(self, resources: TimingResources, bound: BoundCallable, stream: int, counts: bool) -> None:
        """`counts` is whether to count a call's kernels, which takes two launches of our own."""
        self._resources, self._bound, self._counts = resources, bound, counts
        self._stream, self._handle = stream, driver().CUstream(stream)

    @property
    def _reset(self) -> Callable[[], object] | None:
        return self._bound.reset

    @property
    def _clearing(self) -> str:
        """A reset leaves the very buffers that come next in the cache, so rotation alone would not do."""
        return "read" if self._bound.cache == "rotate" and self._reset else self._bound.cache

    @property
    def calls(self) -> int:
        return self._bound.turn

    def run_untimed(self, launches: int) -> Untimed:
        with self._scope():
            return self._warm_up_call() if launches == 1 and self._warming_up else self._loop(launches)

    def launch_alone(self, around: AbstractContextManager[object] | None = None) -> None:
        """One call with the cache as the timing had it, and the wait for its work, both within `around`."""
        with self._scope():
            if self._reset:
                self._reset()
                synchronize()
            if clear := self._resources.clearer(self._clearing):
                clear(self._handle)
            synchronize()  # The call may use any stream.
            with around or nullcontext():
                self._launch()
                self._wait()

    def show_functions(self) -> None:
        """Let a profiler see the kernels launched one by one, if calls do not do that."""

    def _warm_up_call(self) -> Untimed:
        """One call by itself, which shows how long the gate must wait and how much must fit behind it."""
        gate = self._resources.gate
        if self._reset:
            self._reset()
        if self._counts:
            gate.pass_open(self._handle)
        synchronize()
        started = perf_counter()
        self._uses_jax = escapes.comes_from_jax(self._launch())
        queued = perf_counter()
        self._wait()
        took = Untimed(queued - started, perf_counter() - started)
        if self._counts:
            self._kernels = gate.kernels_since(self._handle) or 0
        # Watching slows a call, but the one before may have been slower still with preparations of its own.
        if not self._bound.was_watched or took.whole_secs < self._usual.whole_secs:
            self._usual = took
        return took

    def _loop(self, launches: int) -> Untimed:
        synchronize()
        started = perf_counter()
        if self._reset or self._bound.awaits_watch:
            for _ in range(launches):
                if self._reset:
                    self._reset()
                self._launch()
        else:
            for call in self._bound.take(launches - 1):
                call()
            self._launch()
        queued = perf_counter()
        self._wait()
        return Untimed(queued - started, perf_counter() - started)

    def _launch(self) -> object:
        return self._bound.launch()

    def _wait(self) -> None:
        synchronize()

    @contextmanager
    def _scope(self) -> Iterator[None]:
        with self._resources.lock, timing(self._stream, redirect=self._redirect):
            yield
