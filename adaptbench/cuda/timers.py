"""Chooses the timer that the settings ask for."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext

from adaptbench.cuda.card import CudaCard
from adaptbench.cuda.cupti import tracer
from adaptbench.cuda.cupti_timer import CuptiTimer
from adaptbench.cuda.event_timer import EventTimer
from adaptbench.cuda.graph_timer import GraphTimer, capturable
from adaptbench.cuda.streams import Stream, timed_stream
from adaptbench.engine.workload import Workload
from adaptbench.settings import Settings

_TIMERS = {"events": EventTimer, "graph": GraphTimer, "cupti": CuptiTimer}


def default_stream(settings: Settings) -> Stream:
    """The stream that will be timed if none is named."""
    stream = timed_stream(None)
    return Stream(capturable(CudaCard.current().rig, stream)) if settings.timer == "graph" else stream


@contextmanager
def open_timer(
    card: CudaCard, workload: Workload, settings: Settings, stream: object
) -> Iterator[EventTimer]:
    timer = _TIMERS[settings.timer](card, workload, settings, int(timed_stream(stream)))
    with closing(timer), tracer().tracing() if settings.timer == "cupti" else nullcontext():
        yield timer
