"""Chooses the timer that the settings ask for."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext

from adaptbench.backends.cuda.driver.streams import Stream, timed_stream
from adaptbench.backends.cuda.monitor.card import CudaCard
from adaptbench.backends.cuda.timing.cupti import tracer
from adaptbench.backends.cuda.timing.cupti_timer import CuptiTimer
from adaptbench.backends.cuda.timing.event_timer import EventTimer
from adaptbench.backends.cuda.timing.graph_timer import GraphTimer, capturable
from adaptbench.engine.task import BoundCallable
from adaptbench.settings import Settings

_TIMERS = {"events": EventTimer, "graph": GraphTimer, "cupti": CuptiTimer}


def default_stream(settings: Settings) -> Stream:
    """The stream that will be timed if none is named."""
    stream = timed_stream(None)
    return Stream(capturable(CudaCard.current().resources, stream)) if settings.timer == "graph" else stream


@contextmanager
def open_timer(
    card: CudaCard, workload: BoundCallable, settings: Settings, stream: object
) -> Iterator[EventTimer]:
    timer = _TIMERS[settings.timer](card, workload, settings, int(timed_stream(stream)))
    with closing(timer), tracer().tracing() if settings.timer == "cupti" else nullcontext():
        yield timer
