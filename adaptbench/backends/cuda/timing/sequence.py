"""The order of the driver calls around a launch. Everything about a figure's truth rests on it."""

import random
from collections import deque
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

from adaptbench.backends.cuda.driver.api import check, driver
from adaptbench.backends.cuda.driver.device import synchronize
from adaptbench.backends.cuda.driver.events import elapsed_secs
from adaptbench.backends.cuda.timing.relay import Relay
from adaptbench.backends.cuda.timing.resources import TimingResources
from adaptbench.calibration import PROFILE

_places = random.Random(0)

Call = Callable[[], object]


class GateExpired(Exception):
    """A gate reached its time limit. The GPU is idle again."""

    def __init__(self, overrun_secs: float | None) -> None:
        # From then until the callable had returned; None if the gate's own launch was what waited.
        self.overrun_secs = overrun_secs


@dataclass
class Sequence:
    """reset, clear the cache, close the gate, start, launches, stop, release."""

    resources: TimingResources
    stream: Any
    clear: Callable[[Any], None] | None
    gated: bool
    depth: int  # spans in flight; with 1, nothing is queued behind a span to disturb it
    all_streams: bool = False
    traced: bool = False  # by CUPTI, for which the gate marks a call's start even where it does not block
    relay: Relay | None = None  # for a call that waits for the GPU; it needs a depth of 1
    host_secs: list[float] = field(default_factory=list)  # to launch one call, for each of the latest spans

    def time(
        self, call: Call, spans: int, *, span: int = 1, limit_secs: float, reset: Call | None = None
    ) -> list[float]:
        """The event times of `spans` runs of `span` calls each."""
        with self.relay.listening() if self.relay else nullcontext():
            return self._time(call, spans, span, limit_secs, reset)

    def _time(self, call: Call, spans: int, span: int, limit_secs: float, reset: Call | None) -> list[float]:
        gate = self.resources.gate
        first_ticket = gate.ticket + 1
        times: list[float] = []
        self.host_secs = []
        in_flight: deque[tuple[Any, Any]] = deque()
        for index in range(spans):
            # Persisting lines would survive the clearing, and each launch may pin them again. The call needs
            # an idle GPU; a card without such lines refuses it.
            if self.clear and not in_flight:
                driver().cuCtxResetPersistingL2Cache()
            if self.clear:
                self._shift_place(index)
            if reset:
                reset()
                if self.all_streams:
                    synchronize()  # it may have launched on any stream, and must not be timed
            in_flight.append(events := self.resources.event_pairs[index % self.depth])
            self._enqueue(call, span, limit_secs, *events)
            if gate.last_expired >= first_ticket:
                break
            if len(in_flight) == self.depth:
                times.append(elapsed_secs(*in_flight.popleft()))
                if self.relay:
                    if self.relay.expired:
                        synchronize()
                        raise GateExpired(max(times[-1] - limit_secs, 0.0))
                    times[-1] -= self.relay.paused_secs()
        times += [elapsed_secs(*events) for events in in_flight]
        if gate.last_expired >= first_ticket:
            synchronize()
            raise GateExpired(times[gate.last_expired - first_ticket])
        return times

    def _shift_place(self, index: int) -> None:
        """With a cold cache, every fourth launch on a GPU costs about 1 µs more.

        From a random start, one spare launch in two spans walks each kernel of a call through all four
        places in eight spans, whatever their number.
        """
        for _ in range(index % 2 if index else _places.randrange(PROFILE.slow_launch_period)):
            self.resources.empty.on(self.stream)

    def _enqueue(self, call: Call, span: int, limit_secs: float, start: Any, stop: Any) -> None:
        cu, resources, stream = driver(), self.resources, self.stream

        def calls() -> None:
            before = perf_counter()
            for _ in range(span):
                call()
            self.host_secs.append((perf_counter() - before) / span)

        def record_stop() -> None:
            check(
                cu.cuCtxRecordEvent(resources.context, stop)
                if self.all_streams
                else cu.cuEventRecord(stop, stream)
            )

        if self.clear:
            self.clear(stream)  # before the gate, so that it runs while the host queues the rest
        with resources.gate.in_use():
            if self.gated:
                resources.gate.close(stream, limit_secs)
                if resources.gate.last_expired == resources.gate.ticket:
                    raise GateExpired(None)
            elif self.traced:
                resources.gate.pass_open(stream)
            check(cu.cuEventRecord(start, stream))
            if self.all_streams or self.relay:
                check(cu.cuCtxWaitEvent(resources.context, start))  # which puts every stream behind the gate
            if self.relay:
                self.relay.run(calls, record_stop, limit_secs)
            else:
                calls()
                record_stop()
