"""Times a callable by CUPTI's timestamps, on whatever streams it uses."""

import sys
from collections.abc import Callable
from statistics import median

from adaptbench.backends.cuda.driver.device import synchronize
from adaptbench.backends.cuda.monitor.card import CudaCard
from adaptbench.backends.cuda.timing.cupti import TRANSFERS, Activity, between_marks, tracer
from adaptbench.backends.cuda.timing.event_timer import EventTimer
from adaptbench.backends.cuda.timing.resources import FINEST_TICK_SECS
from adaptbench.engine.protocols import Batch
from adaptbench.engine.task import BoundCallable
from adaptbench.errors import MeasurementError
from adaptbench.settings import Settings

_RELAY = "adaptbench_relay"
_EMPTIES = 2


class CuptiTimer(EventTimer):
    """A sample is the span from a call's first kernel's start to its last one's end."""

    def __init__(self, card: CudaCard, bound: BoundCallable, settings: Settings, stream: int) -> None:
        resources = card.resources
        super().__init__(card, bound, settings, stream)
        self.method.corrected = False
        # A fixed number of launches has none to spare for finding out.
        self._gate_all_streams(settings.launches is not None and resources.has_context_events)
        self._sequence.depth = 1
        self._sequence.traced = True
        self._mark = resources.mark
        self._returned: object = None
        # Tracing slows every launch, so `stop` ends it before the extra passes.
        self._cupti.enter_context(tracer().tracing())

    @property
    def resolution_secs(self) -> float:
        return FINEST_TICK_SECS

    def _overrun(self) -> float:
        """Nothing on this GPU can escape, so a probe only looks for a wait."""
        self._trace(self._launch, 1, self._reset)
        return 0.0

    def _batch(self, spans: int, span: int) -> Batch | None:
        tracer().take()
        host_secs = median(self._trace(self._launch, span, self._reset) for _ in range(spans))
        for _ in range(_EMPTIES):
            self._trace(self._empty, span, None)
        activities = tracer().take()
        if not self._sequence.all_streams and len({activity.stream for activity in activities}) > 1:
            if not self._resources.has_context_events:
                raise MeasurementError(
                    "escaped_work: The callable uses another stream, and holding that behind the gate needs "
                    "a driver for CUDA 12.5 or later. Pass it as stream=."
                )
            self._gate_all_streams(True)
            return None
        calls = list(between_marks(activities))
        if len(calls) != spans + _EMPTIES:
            raise MeasurementError(
                f"CUPTI reported {len(calls)} of {spans + _EMPTIES} launches. Another profiler "
                "may be taking its records. Run without it, or use --timer events."
            )
        times = [_span_secs(call) / span for call in calls]
        calls = [[activity for activity in call if activity.name != _RELAY] for call in calls]
        kernels = [_by_name(call, span) for call in calls[:spans]]
        count = sum(activity.name not in TRANSFERS.values() for activity in calls[0]) / span
        return Batch(times[:spans], span, [], times[spans:], kernels, count, host_secs)

    def _gate_all_streams(self, wanted: bool) -> None:
        """Only where needed: it slows the host, and a heavy kernel runs slower after the GPU has idled."""
        self.method.all_streams = self._sequence.all_streams = wanted

    def _trace(self, call: Callable[[], object], span: int, reset: Callable[[], object] | None) -> float:
        """Returns the host's time for one call."""
        self._sequence.time(call, 1, span=span, limit_secs=self._judge.limit_secs(span), reset=reset)
        self._untimed.look()
        self._wait()
        self._mark.on(self._sequence.stream)
        if reset or not self.method.gated:
            synchronize()  # or the next work on another stream could come before the mark
        return self._sequence.host_secs[0]

    def _launch(self) -> None:
        self._returned = None  # first, so that the call can reuse that memory as it would anywhere else
        self._returned = self._bound.launch()

    def _wait(self) -> None:
        if jax := sys.modules.get("jax"):  # which may launch from a thread of its own, after the call
            jax.block_until_ready(self._returned)
        synchronize()


def _span_secs(call: list[Activity]) -> float:
    """The relay's kernels come in pairs, around each pause between two legs."""
    parts: list[list[Activity]] = [[]]
    for activity in call:
        if activity.name == _RELAY:
            parts.append([])
        else:
            parts[-1].append(activity)
    return sum(max(activity.end_ns for activity in leg) - leg[0].start_ns for leg in parts[::2] if leg) / 1e9


def _by_name(call: list[Activity], span: int) -> dict[str, tuple[float, float]]:
    totals: dict[str, tuple[float, float]] = {}
    for start_ns, end_ns, name, *_ in call:
        launches, secs = totals.get(name, (0.0, 0.0))
        totals[name] = launches + 1 / span, secs + (end_ns - start_ns) / 1e9 / span
    return totals
