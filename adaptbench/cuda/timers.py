"""Chooses the timer that the settings ask for."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext

from adaptbench.cuda.card import CudaCard
from adaptbench.cuda.cupti import tracer
from adaptbench.cuda.cupti_timer import CuptiTimer
from adaptbench.cuda.event_timer import EventTimer
from adaptbench.cuda.graph_timer import GraphTimer
from adaptbench.cuda.streams import timed_stream
from adaptbench.engine.workload import Workload
from adaptbench.settings import Settings

_TIMERS = {"events": EventTimer, "graph": GraphTimer, "cupti": CuptiTimer}


@contextmanager
def open_timer(
    card: CudaCard, workload: Workload, settings: Settings, stream: object
) -> Iterator[EventTimer]:
    timer = _TIMERS[settings.timer](card, workload, settings, int(timed_stream(stream)))
    with closing(timer), tracer().tracing() if settings.timer == "cupti" else nullcontext():
        yield timer
