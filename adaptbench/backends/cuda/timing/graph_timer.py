"""Times replays of a captured callable, for code that is deployed in CUDA graphs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from adaptbench.backends.cuda.driver import graphs
from adaptbench.backends.cuda.driver.streams import DEFAULT_STREAMS, active_torch
from adaptbench.backends.cuda.monitor.card import CudaCard
from adaptbench.backends.cuda.timing import escapes
from adaptbench.backends.cuda.timing.event_timer import EventTimer
from adaptbench.backends.cuda.timing.resources import TimingResources
from adaptbench.engine.task import BoundCallable
from adaptbench.errors import MeasurementError
from adaptbench.settings import Settings


def capturable(resources: TimingResources, stream: int) -> int:
    """A default stream cannot be captured, so the work is moved to one of ours."""
    return resources.own_stream if stream in DEFAULT_STREAMS else stream


class GraphTimer(EventTimer):
    def __init__(self, card: CudaCard, bound: BoundCallable, settings: Settings, stream: int) -> None:
        super().__init__(card, bound, settings, capturable(card.resources, stream))
        self._redirect = self._stream != stream or active_torch() is not None
        self._replays: list[Callable[..., object]] = []

    def prepare(self) -> None:
        # It probes first: work on a stream that the capture does not reach would be missing from the graph.
        super().prepare()
        with self._scope():
            self._sequence.relay = None  # a replay is one launch
            self._bound.watch = None  # and it allocates nothing, so its peak would not be the callable's
            self._capture()
            self._empty = graphs.Graph(self._empty, self._stream)
            self._empty()
        calls = len(self._replays)
        self._expect(self.run_untimed(calls), calls)  # a graph's first launch uploads it

    def show_functions(self) -> None:
        with self._scope():
            if self._reset:
                self._reset()
            self._captured[self._bound.next_place]()

    def _capture(self) -> None:
        self._captured = self._bound.calls
        try:
            self._replays = self._bound.calls = graphs.capture(self._bound.calls, self._stream)
        except Exception as error:
            raise MeasurementError(
                f"The callable cannot be captured into a graph: {str(error).partition(chr(10))[0]} "
                "It may synchronize, or launch on the default stream as Numba does. Use --timer events."
            ) from error

    @contextmanager
    def _scope(self) -> Iterator[None]:
        with super()._scope():
            if self._replays and self._bound.calls is not self._replays:  # it has been given new inputs
                self._capture()
            yield

    def _escaped(self, secs: float) -> None:
        raise escapes.cannot_time(
            secs, "It cannot be captured into a graph; use --timer events for Numba, and cupti for JAX."
        )
