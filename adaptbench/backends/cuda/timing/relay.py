"""Keeps the host's time out of a call whose launches do not all fit behind one gate."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any

from adaptbench.backends.cuda.driver.api import check, driver
from adaptbench.backends.cuda.driver.events import new_event
from adaptbench.backends.cuda.timing.gate import Gate
from adaptbench.backends.cuda.timing.resources import TimingResources

# The driver lets about this many launches wait in a stream. Copies and events count too, though we cannot
# count them, so a call that stalls with half as many kernels has probably met the same limit.
QUEUE_LAUNCHES = 1000
_LEG_SECS = 1e-3  # no host fills the queue in this time
_TRIAL_LEGS = 8


class Relay:
    """While the call is launching, a thread queues a new gate every millisecond and releases the one before.

    So the GPU runs each leg of the call with no gaps, and then waits in a gate that counts its own time.
    """

    def __init__(self, resources: TimingResources, stream: Any) -> None:
        self.gate = Gate("relay")
        self._resources, self._stream, self._event = resources, stream, new_event()
        self.gate.pass_open(stream)  # which loads the kernel
        check(driver().cuStreamSynchronize(stream))
        self._leg_secs = self._measure_leg()

    def time(self, call: Callable[[], None], limit_secs: float) -> Callable[[], float | None]:
        """Run `call`. Once the stream is done, the result gives the time in gates; None if one gave up."""
        gate = self.gate
        first_ticket, waited_secs = gate.ticket + 1, gate.waited_secs
        with gate.in_use():
            self._close(limit_secs)
            self._resources.gate.release()  # which has held the start event until now
            with self._handing_over(limit_secs):
                call()

        def secs_in_gates() -> float | None:
            if gate.last_expired >= first_ticket:
                return None
            return gate.waited_secs - waited_secs + (gate.ticket + 1 - first_ticket) * self._leg_secs

        return secs_in_gates

    @contextmanager
    def _handing_over(self, limit_secs: float) -> Iterator[None]:
        done, gate = threading.Event(), self.gate

        def hand_over() -> None:
            driver().cuCtxSetCurrent(self._resources.context)
            closed_at = perf_counter()
            while not done.wait(_LEG_SECS):
                ticket = gate.ticket
                if perf_counter() - closed_at > 2 * _LEG_SECS:
                    gate.release()  # The queue may be full by now, and then no gate could be added.
                closed_at = perf_counter()
                self._close(limit_secs)
                gate.release(ticket)
            gate.release()  # Ctrl-C may have kept the caller from waiting for this thread.

        thread = threading.Thread(target=hand_over, daemon=True)
        try:
            thread.start()
            yield
        finally:
            done.set()
            if thread.is_alive():
                thread.join()

    def _close(self, limit_secs: float) -> None:
        """On every stream, or work on another one would run unseen while this one waits."""
        cu, context, event = driver(), self._resources.context, self._event
        check(cu.cuCtxRecordEvent(context, event))
        check(cu.cuStreamWaitEvent(self._stream, event, 0))
        self.gate.close(self._stream, limit_secs)
        check(cu.cuEventRecord(event, self._stream))
        check(cu.cuCtxWaitEvent(context, event))

    def _measure_leg(self) -> float:
        """What a gate costs beyond the time that it counts."""
        resources, gate = self._resources, self.gate

        def legs(gated: bool) -> float:
            def work() -> None:
                for _ in range(_TRIAL_LEGS):
                    resources.empty.on(self._stream)
                    if gated:
                        self._close(_LEG_SECS)
                        gate.release()

            before = gate.waited_secs
            return resources.time_once(work, self._stream) - (gate.waited_secs - before)

        return max(min(legs(True), legs(True)) - legs(False), 0.0) / _TRIAL_LEGS
