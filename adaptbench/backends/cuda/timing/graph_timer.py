"""Times replays of a captured callable, for code that is deployed in CUDA graphs."""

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
    def __init__(self, card: CudaCard, workload: BoundCallable, settings: Settings, stream: int) -> None:
        super().__init__(card, workload, settings, capturable(card.resources, stream))
        self._redirect = self._stream != stream or active_torch() is not None

    def prepare(self) -> None:
        with self._scope():
            # Work on a stream that the capture does not reach would run once and be missing from the graph.
            self._probe()
            try:
                self._workload.calls = graphs.capture(self._workload.calls, self._stream)
            except Exception as error:
                raise MeasurementError(
                    f"The callable cannot be captured into a graph: {str(error).partition(chr(10))[0]} "
                    "It may synchronize, or launch on the default stream as Numba does. Use --timer events."
                ) from error
            self._empty = graphs.Graph(self._empty, self._stream)
            self._empty()
        self.run_untimed(len(self._workload.calls))  # a graph's first launch uploads it
        self._choose_span()

    def _escaped(self, secs: float) -> None:
        raise escapes.cannot_time(
            secs, "It cannot be captured into a graph; use --timer events for Numba, and cupti for JAX."
        )
