"""Times a callable with CUDA events, and adapts when the callable waits for the GPU or leaves its stream."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from statistics import median
from typing import Any

from adaptbench.backends.cuda.driver.api import driver
from adaptbench.backends.cuda.driver.streams import PER_THREAD_STREAM
from adaptbench.backends.cuda.monitor.card import CudaCard
from adaptbench.backends.cuda.timing import cupti, escapes, stalls
from adaptbench.backends.cuda.timing.lateness import Lateness
from adaptbench.backends.cuda.timing.launcher import Launcher
from adaptbench.backends.cuda.timing.relay import QUEUE_LAUNCHES, Relay
from adaptbench.backends.cuda.timing.resources import QUEUE_DEPTH
from adaptbench.backends.cuda.timing.sequence import GateExpired, Sequence
from adaptbench.engine.protocols import Batch, Method, Untimed
from adaptbench.engine.task import BoundCallable
from adaptbench.errors import MeasurementError
from adaptbench.record.warning import ResultWarning
from adaptbench.settings import Settings

_PROBES = 8
# The whole context ends some microseconds after the stream, by chance. Only lateness beyond both of these,
# in every probe, is work.
_ESCAPE_SECS, _ESCAPE_SHARE = 2e-6, 0.002
_FEWEST_EMPTIES, _MOST_EMPTIES = 2, 8
_CHAINS, _CHAIN_GAPS = 3, 48
# Launches back to back: enough to reach a steady state, few enough not to fill the driver's queue.
_LONGEST_SPAN, _SPAN_HOST_SECS, _SPAN_SECS = 32, 2e-3, 1e-2


class EventTimer(Launcher):
    _gap_secs: float | None = None
    _lateness = Lateness()
    _why_no_relay = ""

    def __init__(self, card: CudaCard, bound: BoundCallable, settings: Settings, stream: int) -> None:
        resources = card.resources
        super().__init__(resources, bound, stream, counts=not settings.sync)
        self.method = Method(settings.timer, bound.cache, settings.correction, not settings.sync)
        self.method.buffer_sets = bound.buffer_sets
        self.warnings: list[ResultWarning] = list(bound.warnings)
        self.smallest_batch = 1
        self.latenesses: dict[tuple[int, str], Lateness] = {}  # by a call's kernels, and the cache mode
        self._cupti = ExitStack()
        self._settings, self._empty_kernel = settings, card.empty_kernel
        self._judge = stalls.StallJudge(settings.stream_blocking_timeout_secs, resources.device.has_watchdog)
        self._launches_block = stalls.launches_block_by_request()
        self._untimed = escapes.UntimedWorkDetector(resources.device.ordinal)
        # A lone span reads the same to a tick, but steady load needs the next one queued behind it.
        self._back_to_back = bound.cache == "rotate" and not self._reset
        lone = settings.regime == "burst" and not self._back_to_back
        self._sequence = Sequence(
            resources,
            self._handle,
            resources.clearer(self._clearing),
            gated=self.method.gated,
            depth=1 if lone else QUEUE_DEPTH,
        )
        driver().cuCtxResetPersistingL2Cache()  # what earlier work pinned would shrink the cache
        self._empty: Callable[[], object] = partial(resources.empty.on, self._sequence.stream)
        if self.method.gated and self._launches_block:
            self._open_gate(stalls.blocking_launches())

    @property
    def resolution_secs(self) -> float:
        return self._resources.tick_secs

    def stop(self) -> None:
        """Let go of the cache-clearing buffer and of CUPTI now, not when the garbage collector comes by."""
        self._sequence.clear = None
        self._cupti.close()

    def time_all_streams(self) -> None:
        if not self._resources.has_context_events:
            raise MeasurementError("Timing all streams needs a driver for CUDA 12.5 or later.")
        self.method.all_streams = self._sequence.all_streams = True
        self._sequence.depth = 1  # or the next sweep would run beside this launch

    def time_after(self, clear: Callable[[Any], None], launches: int) -> list[float]:
        """Raw times of some calls, with the cache in another state than the batches had."""
        with self._scope():
            sequence, limit_secs = replace(self._sequence, clear=clear), self._judge.limit_secs(1)
            return sequence.time(self._launch, launches, limit_secs=limit_secs, reset=self._reset)

    def prepare(self) -> None:
        self._warming_up = False
        if self._back_to_back and self._reset:  # The warm-up has found inputs to restore.
            self._back_to_back, self._sequence.clear = False, self._resources.clearer(self._clearing)
            self._sequence.depth = 1 if self._settings.regime == "burst" else self._sequence.depth
        self._expect(self._usual)
        with self._scope():
            # The first call's kernels may be an autotuner's.
            if self.calls > 1 and self._kernels >= QUEUE_LAUNCHES and self.method.gated:
                self._start_relay()
            self._probe()

    def batch(self, launches: int) -> Batch | None:
        span = max(size for size in range(1, self.smallest_batch + 1) if launches % size == 0)
        with self._scope():
            try:
                return self._batch(launches // span, span)
            except GateExpired as expired:
                self._stalled(expired, span)
                return None

    def _expect(self, usual: Untimed, calls: int = 1) -> None:
        judge = self._judge
        judge.host_secs, judge.whole_secs = usual.host_secs / calls, usual.whole_secs / calls
        if self._back_to_back:
            room = min(_LONGEST_SPAN, _SPAN_HOST_SECS / judge.host_secs, _SPAN_SECS / judge.whole_secs)
            self.smallest_batch = 1 << (max(int(room), 1).bit_length() - 1)

    def _batch(self, spans: int, span: int) -> Batch | None:
        limit_secs = self._judge.limit_secs(span)
        times = self._sequence.time(self._launch, spans, span=span, limit_secs=limit_secs, reset=self._reset)
        host_secs = median(self._sequence.host_secs)
        # A callable may begin to use another stream at any call, so every batch ends with a look.
        if late_secs := self._untimed.look(patient=self.method.all_streams):
            self._escaped(late_secs)
            return None
        kernels = self._resources.gate.kernels_since(self._sequence.stream) if self.method.gated else None
        if kernels and self._sequence.relay:
            kernels -= self._sequence.relay.own_kernels
        if self._changed_on_a_closer_look():
            return None
        time = partial(replace(self._sequence, relay=None).time, limit_secs=limit_secs)
        count = min(max(spans // 4, _FEWEST_EMPTIES), _MOST_EMPTIES)
        singles = time(self._empty, count)
        empties = singles if span == 1 else [secs / span for secs in time(self._empty, count, span=span)]
        if kernels and kernels > 1 and self._gap_secs is None:
            chains = time(self._empty, _CHAINS, span=_CHAIN_GAPS + 1)
            self._gap_secs = max(median(chains) - min(singles), 0.0) / _CHAIN_GAPS
            if self.method.corrected and self._sequence.clear:
                way = kernels, self.method.cache
                if way not in self.latenesses:
                    self.latenesses[way] = Lateness.measure(partial(time, self._empty), kernels)
                self._lateness = self.latenesses[way]
        own_secs = self._empty_kernel.secs if self.method.corrected else 0.0
        return Batch(
            [secs / span for secs in self._lateness.taken_off(times)],
            span,
            [secs - own_secs for secs in singles],
            empties,
            kernels_per_call=None if kernels is None else kernels / span,
            host_secs=host_secs,
            gap_secs=self._gap_secs,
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
                overrun_secs.append(self._overrun())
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

    def _overrun(self) -> float:
        sequence, limit_secs = replace(self._sequence, depth=1), self._judge.limit_secs(1)
        if self._resources.has_context_events and not self._launches_block:
            return escapes.overrun_secs(
                sequence, self._launch, self._reset, self._empty, limit_secs, self._least_escape_secs
            )
        sequence.time(self._launch, 1, limit_secs=limit_secs, reset=self._reset)
        return 0.0

    def _stalled(self, expired: GateExpired, span: int) -> None:
        warning = self._judge.judge(span, expired.overrun_secs, self._why_no_relay)
        # One stall may be a hiccup of the host or a late compilation, and needs only another try.
        recurs = self._judge.stalls > 1 and expired.overrun_secs is not None
        if recurs and not self._why_no_relay and self._start_relay():
            self._judge.forget()
        elif warning:
            self._open_gate(warning)

    def _start_relay(self) -> bool:
        """It is tried once. What a later stall would then mean is kept for the warning."""
        needs = "Leaving that out of the time needs"
        if not self._resources.has_context_events:
            self._why_no_relay = f"{needs} a driver for CUDA 12.5 or later."
        elif self._stream == PER_THREAD_STREAM:  # which the call's other threads could not reach
            self._why_no_relay = f"{needs} another stream than the per-thread default one."
        elif self._uses_jax:  # whose threads launch and wait on their own
            self._why_no_relay = "Return JAX's result from the callable, and do not wait for it."
        elif cupti.find() is None:
            self._why_no_relay = f"{needs} the CUPTI library. {cupti.how_to_install()}"
        else:
            try:
                self._cupti.enter_context(cupti.tracer().subscribed())
            except MeasurementError:
                self._why_no_relay = f"{needs} CUPTI, which refused: another profiler may hold it."
                return False
            self._sequence.relay, self._sequence.depth = Relay(self._resources, self._sequence.stream), 1
            self._why_no_relay = (
                "The wait cannot be foreseen, as when a call polls memory, copies a 2D block to pageable "
                "memory, or launches a new kernel each time."
            )
        return self._sequence.relay is not None

    def _open_gate(self, warning: ResultWarning) -> None:
        self.method.gated = self._sequence.gated = False
        self._sequence.relay = None
        self._launches_block = self._launches_block or warning == stalls.blocking_launches()
        self.warnings.append(warning)

    def _escaped(self, secs: float) -> None:
        if self._uses_jax or self.method.all_streams:
            raise escapes.launched_later(secs)
        if not self._resources.has_context_events:
            raise escapes.cannot_time(secs, "Timing all streams needs a driver for CUDA 12.5 or later.")
        self.time_all_streams()
        self._untimed.forget()
        self.warnings.append(escapes.timed_anyway(secs))
