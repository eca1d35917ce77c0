"""Times a callable with CUDA events, and adapts when the callable waits for the GPU or leaves its stream."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from time import perf_counter

from adaptbench.backends.cuda.driver.api import check, driver
from adaptbench.backends.cuda.driver.device import synchronize
from adaptbench.backends.cuda.driver.events import elapsed_secs
from adaptbench.backends.cuda.driver.streams import timing
from adaptbench.backends.cuda.monitor.card import CudaCard
from adaptbench.backends.cuda.timing import escapes, stalls
from adaptbench.backends.cuda.timing.resources import QUEUE_DEPTH
from adaptbench.backends.cuda.timing.sequence import GateExpired, Sequence
from adaptbench.engine.protocols import Batch, Method
from adaptbench.engine.task import BoundCallable
from adaptbench.record.warning import ResultWarning
from adaptbench.settings import Settings

_PROBES = 8
# The whole context ends some microseconds after the stream, by chance. Only lateness beyond both of these,
# in every probe, is work.
_ESCAPE_SECS, _ESCAPE_SHARE = 2e-6, 0.002
_FEWEST_EMPTIES, _MOST_EMPTIES = 2, 8
# Launches back to back: enough to reach a steady state, few enough not to fill the driver's queue.
_LONGEST_SPAN, _SPAN_HOST_SECS, _SPAN_SECS = 32, 2e-3, 1e-2


class EventTimer:
    _redirect = False
    _uses_jax = False

    def __init__(self, card: CudaCard, workload: BoundCallable, settings: Settings, stream: int) -> None:
        resources = card.resources
        self.method = Method(settings.timer, workload.cache, settings.correction, not settings.sync)
        self.method.buffer_sets = workload.buffer_sets
        self.warnings: list[ResultWarning] = list(workload.warnings)
        self.smallest_batch = 1
        self._reset, self._empty_kernel = workload.reset, card.empty_kernel
        self._resources, self._workload, self._settings, self._stream = resources, workload, settings, stream
        self._judge = stalls.StallJudge(settings.stream_blocking_timeout_secs, resources.device.has_watchdog)
        self._untimed = escapes.UntimedWorkDetector(resources.device.ordinal)
        # A lone span reads the same to a tick, but steady load needs the next one queued behind it.
        self._back_to_back = workload.cache == "rotate" and not self._reset
        lone = settings.regime == "burst" and not self._back_to_back
        # A reset leaves the very buffers that come next in the cache, so rotation alone would not do.
        clearing = "read" if workload.cache == "rotate" and self._reset else workload.cache
        self._sequence = Sequence(
            resources,
            driver().CUstream(stream),
            resources.clearer(clearing),
            gated=self.method.gated,
            depth=1 if lone else QUEUE_DEPTH,
        )
        driver().cuCtxResetPersistingL2Cache()  # what earlier work pinned would shrink the cache
        self._empty: Callable[[], object] = partial(resources.empty.on, self._sequence.stream)
        if self.method.gated and stalls.launches_block_by_request():
            self._open_gate(stalls.blocking_launches())

    @property
    def calls(self) -> int:
        return self._workload.turn

    @property
    def resolution_secs(self) -> float:
        return self._resources.tick_secs

    def close(self) -> None:
        """Let go of the cache-clearing buffer now, and not when the garbage collector comes by."""
        self._sequence.clear = None

    def run_untimed(self, launches: int) -> float:
        with self._scope():
            synchronize()
            started, host_secs = perf_counter(), 0.0
            for _ in range(launches):
                if self._reset:
                    self._reset()
                before = perf_counter()
                self._uses_jax = escapes.comes_from_jax(self._launch())
                host_secs += perf_counter() - before
            queued = perf_counter()
            self._wait()
            ended = perf_counter()
        self._judge.host_secs = host_secs / launches
        self._judge.whole_secs = (ended - started) / launches
        return ended - queued

    def prepare(self) -> None:
        with self._scope():
            self._probe()
        self._choose_span()

    def batch(self, launches: int) -> Batch | None:
        span = max(size for size in range(1, self.smallest_batch + 1) if launches % size == 0)
        with self._scope():
            try:
                return self._batch(launches // span, span)
            except GateExpired as expired:
                self._stalled(expired, span)
                return None

    def _choose_span(self) -> None:
        if self._back_to_back:
            judge = self._judge
            room = min(_LONGEST_SPAN, _SPAN_HOST_SECS / judge.host_secs, _SPAN_SECS / judge.whole_secs)
            self.smallest_batch = 1 << (max(int(room), 1).bit_length() - 1)

    def _batch(self, spans: int, span: int) -> Batch | None:
        time = partial(self._sequence.time, limit_secs=self._judge.limit_secs(span))
        times = time(self._launch, spans, span=span, reset=self._reset)
        # A callable may begin to use another stream at any call, so every batch ends with a look.
        if late_secs := self._untimed.look(patient=self.method.all_streams):
            self._escaped(late_secs)
            return None
        kernels = self._resources.gate.kernels_since(self._sequence.stream) if self.method.gated else None
        if self._changed_on_a_closer_look():
            return None
        count = min(max(spans // 4, _FEWEST_EMPTIES), _MOST_EMPTIES)
        singles = time(self._empty, count)
        empties = singles if span == 1 else [secs / span for secs in time(self._empty, count, span=span)]
        own_secs = self._empty_kernel.secs if self.method.corrected else 0.0
        return Batch(
            [secs / span for secs in times],
            span,
            [secs - own_secs for secs in singles],
            empties,
            kernels_per_call=None if kernels is None else kernels / span,
        )

    def _changed_on_a_closer_look(self) -> bool:
        """Where the host's clock cannot tell work from a slow wait, a probe can, at the cost of a call."""
        may_probe = self._settings.launches is None and not self.method.all_streams
        if not may_probe or self._untimed.doubtful_secs < self._least_escape_secs:
            return False
        before = replace(self.method)
        self._probe()
        self._untimed.forget()
        return self.method != before

    @property
    def _least_escape_secs(self) -> float:
        return max(_ESCAPE_SECS, _ESCAPE_SHARE * (self._judge.whole_secs - self._judge.host_secs))

    def _probe(self) -> None:
        """Launch behind the gate, and see whether the context ends with the stream."""
        overrun_secs = []
        self._judge.probing = True
        least_secs = self._least_escape_secs
        for _ in range(_PROBES):
            try:
                overrun_secs.append(self._overrun(self._launch, self._reset))
            except GateExpired as expired:
                self._stalled(expired, 1)
                continue
            if late_secs := self._untimed.look():
                overrun_secs[-1] = max(overrun_secs[-1], late_secs)
            # One clean launch settles it, but the ranks of a collective must all make the same calls.
            if self._settings.launches is None and overrun_secs[-1] < least_secs:
                break
        self._judge.probing = False
        if len(overrun_secs) > 1 and min(overrun_secs) >= least_secs:
            self._escaped(min(overrun_secs))

    def _overrun(self, call: Callable[[], object], reset: Callable[[], object] | None) -> float:
        """How much later than the timed stream the whole context ends, beyond what an empty kernel shows."""
        resources, limit_secs = self._resources, self._judge.limit_secs(1)
        sequence = replace(self._sequence, depth=1, all_streams=resources.has_context_events)
        if not resources.has_context_events:
            sequence.time(call, 1, limit_secs=limit_secs, reset=reset)
            return 0.0

        def tail_secs(work: Callable[[], object], reset: Callable[[], object] | None) -> float:
            def marked() -> None:
                work()
                check(driver().cuEventRecord(resources.stream_done, sequence.stream))

            sequence.time(marked, 1, limit_secs=limit_secs, reset=reset)
            return elapsed_secs(resources.stream_done, resources.event_pairs[0][1])

        tail = tail_secs(call, reset)
        return tail - sorted(tail_secs(self._empty, None) for _ in range(3))[1]

    def _stalled(self, expired: GateExpired, span: int) -> None:
        if expired.overrun_secs is None:
            self._open_gate(stalls.blocking_launches())
        elif caution := self._judge.judge(span, expired.overrun_secs):
            self._open_gate(caution)

    def _open_gate(self, caution: ResultWarning) -> None:
        self.method.gated = self._sequence.gated = False
        self.warnings.append(caution)

    def _escaped(self, secs: float) -> None:
        if self._uses_jax or self.method.all_streams:
            raise escapes.launched_later(secs)
        if not self._resources.has_context_events:
            raise escapes.cannot_time(secs, "Timing all streams needs a driver for CUDA 12.5 or later.")
        self.method.all_streams = self._sequence.all_streams = True
        self._sequence.depth = 1  # or the next sweep would run beside this launch
        self._untimed.forget()
        self.warnings.append(escapes.timed_anyway(secs))

    def _launch(self) -> object:
        return self._workload.launch()

    def _wait(self) -> None:
        synchronize()

    @contextmanager
    def _scope(self) -> Iterator[None]:
        with self._resources.lock, timing(self._stream, redirect=self._redirect):
            yield
