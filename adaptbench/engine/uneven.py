"""Notices that some calls do the work of others, and has them measured in whole cycles.

A few slow samples prove nothing: the host has hiccups, and other processes take turns on the GPU. So they
only start a trial, whose launches are timed one by one and count for nothing else. What follows the clock
loses its place when we pause. What follows the number of calls keeps it.
"""

import math
import random
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace
from statistics import fmean

import numpy as np

from adaptbench.analysis.cycles import (
    Cycle,
    bursts,
    find_cycle,
    find_evenly_spaced,
    find_irregular,
    stand_apart,
)
from adaptbench.analysis.samples import Floats, median
from adaptbench.calibration import PROFILE
from adaptbench.engine.conditioner import GpuConditioner, was_interrupted
from adaptbench.engine.protocols import Batch, Clock, Timer
from adaptbench.engine.stopping import Rule
from adaptbench.engine.thinning import ThinBatch, thinned
from adaptbench.settings import Settings

# A call is heavy if it takes so many times the quickest, and some more. A shared core has two speeds 1.7
# times apart, and a GPU's launch cycle and late events add 1 µs each.
_HEAVY_ON_GPU, _HEAVY_ON_HOST, _HEAVY_SECS = 1.5, 2.5, 5 * PROFILE.jitter_secs
# A sample of many calls must stand out as a whole too, or their scatter would add up to a heavy call.
_SPAN_ON_GPU, _SPAN_ON_HOST = 1.05, 1.3  # as far apart as two modes must be
_TRIAL_SHARE = 0.1  # of the time. Heavy calls that hold less are not worth a trial.
_LATEST_BATCHES, _LATEST_SAMPLES = 32, 4096  # which bound what a long measurement holds and searches
# A trial needs so many cycles. Where something else could keep a rhythm, it also needs so many pauses, each
# of which at least halves the chance of that.
_CYCLES, _PAUSES = 6, 8
_TRIAL_BATCH_SECS = 0.5e-3  # A shorter one would go mostly on what comes between batches.
# Fewer do for cycles so slow that no time slice explains them, and where the user has fixed the launches.
_FEWER_CYCLES, _SLOW_TRIAL_SECS = 3, 1.0
_MOST_BURSTS = 16  # Any rhythm has shown by then.
_OF_THE_HEAVIEST = 1 / 16  # Lesser bursts do not end a trial or keep it going: each pause leaves a cold call.
_PATIENCE_GAPS = 5  # Heavy calls that come at random stay away for longer once in 150 times.
_PATIENCE_CALLS = (256, 4096)  # the longest cycle that is looked for, after a short round and after any
_LONGEST_TRIAL_SECS = 10.0  # three cycles of a large training step
_LONGEST_PAUSE_SECS = 5e-3  # more than a time slice


class UnevenCalls:
    """It hears of every batch. Once it has found a cycle, the rule begins again with whole ones."""

    def __init__(
        self, timer: Timer, rule: Rule, conditioner: GpuConditioner | None, settings: Settings, clock: Clock
    ) -> None:
        self._timer, self._rule, self._conditioner = timer, rule, conditioner
        self._settings, self._clock = settings, clock
        self._heavy = _HEAVY_ON_GPU if conditioner else _HEAVY_ON_HOST
        self._heavy_span = _SPAN_ON_GPU if conditioner else _SPAN_ON_HOST
        self._found: Cycle | None = None
        self._latest: deque[Batch] = deque(maxlen=_LATEST_BATCHES)
        self._least_secs, self._most_secs = math.inf, 0.0
        self._launches = self._tried_at = 0
        self._method = replace(timer.method)

    @property
    def cycle(self) -> Cycle | None:
        """Fixed launches leave none for a trial, so there it is what the batches themselves show."""
        found = self._found if self._settings.launches is None else self._shown()
        return found if found and (found.periodic or self._is_undisturbed) else None

    def hear(self, batch: Batch, elapsed_secs: float, has_room_for: Callable[[int], bool]) -> bool:
        """Call it after the rule has heard. Returns whether the measurement has begun again."""
        if self._found:
            return False
        if self._timer.method != self._method:  # The earlier batches were timed in another way.
            self._method, self._least_secs = replace(self._timer.method), math.inf
            self._latest.clear()
        self._latest.append(thinned(_own(batch), _LATEST_SAMPLES))
        self._launches += batch.launches
        self._least_secs = min(self._least_secs, min(batch.samples))
        self._most_secs = max(self._most_secs, max(batch.samples))
        if self._settings.launches is not None or not self._rule.is_settled:
            return False
        # Trials grow rarer, and only the first may outlast the time limit.
        is_late = self._tried_at and elapsed_secs > self._settings.noise_timeout_secs / 2
        is_even = self._most_secs <= self._heavy_span * self._least_secs
        if is_even or is_late or self._launches < 2 * self._tried_at:
            return False
        self._most_secs = 0.0  # until another stands out
        if not (patience := self._patience(self._latest)):
            return False
        card, is_interrupted = self._conditioner, was_interrupted(list(self._latest))
        if card and card.others != set():
            card.look_for_others(suspicious=is_interrupted)
        if self._is_shared:  # Its turns can keep a rhythm for long, and have a warning of their own.
            return False
        self._tried_at = self._launches
        call_secs = fmean(batch.mean_secs for batch in self._latest)
        self._latest.clear()
        smallest, self._timer.smallest_batch = self._timer.smallest_batch, 1
        self._found = self._trial(patience, call_secs, has_room_for)
        self._timer.smallest_batch = smallest
        if card and card.others and is_interrupted and not self._found:
            card.contended = True  # The trial may have met the rest of its turns, which no batch would show.
        if not self._found and self._timer.method == self._method:
            return False
        self._rule.lose(0, restart=True)
        self._rule.start(math.lcm(smallest, self._found.calls if self._found else 1))
        return True

    @property
    def _is_undisturbed(self) -> bool:
        """Whether the gate keeps the host out of the time, and no other process has the GPU."""
        card = self._conditioner
        return card is not None and self._timer.method.gated and card.others == set() and not card.contended

    @property
    def _is_shared(self) -> bool:
        return self._conditioner is not None and self._conditioner.contended

    def _limit_secs(self, least_secs: float, span: int = 1) -> float:
        """Above this, a sample holds a heavy call."""
        extra_secs = (self._heavy - 1) * least_secs + _HEAVY_SECS
        return max(least_secs + extra_secs / span, self._heavy_span * least_secs)

    def _patience(self, batches: Iterable[Batch]) -> int:
        """For how many calls the heaviest sample would still matter; 0 if the heavy ones do not now."""
        least, heaviest_secs, heavy_secs, all_secs = self._least_secs, 0.0, 0.0, 0.0
        plain_secs, before = self._limit_secs(least), math.inf
        for batch in batches:
            limit, extra = self._limit_secs(least, batch.span), []
            for secs in batch.samples:
                # A stretch of spans that are all a little slow is a slow spell of the core, and counts once.
                if secs > plain_secs or secs > limit >= before:
                    extra.append((secs - least) * batch.span)
                before = secs
            heaviest_secs = max([heaviest_secs, *extra])
            heavy_secs += sum(extra)
            overhead = min(batch.overheads, default=0.0)
            all_secs += sum(max(secs * batch.span - overhead, 0.0) for secs in batch.samples)
        # All spans may hold heavy calls, and then only the odd one more shows, in up to half of them.
        if heavy_secs <= (_TRIAL_SHARE if batch.span == 1 else (self._heavy_span - 1) / 3) * all_secs:
            return 0
        light_secs = least - overhead / batch.span
        most = min(max(_PATIENCE_GAPS * self._launches, _PATIENCE_CALLS[0]), _PATIENCE_CALLS[1])
        return math.ceil(heaviest_secs / max(_TRIAL_SHARE * light_secs, heaviest_secs / most))

    def _trial(self, patience: int, call_secs: float, has_room_for: Callable[[int], bool]) -> Cycle | None:
        """It ends once no heavy call has come for `patience` calls. `call_secs` is their mean so far."""
        timer, s, began = self._timer, self._settings, self._clock.now()
        chance = random.Random(self._launches)
        patience = max(patience, s.min_launches)
        fewest = min(int(_TRIAL_BATCH_SECS / max(call_secs, timer.resolution_secs)), patience)
        samples, least_secs, starts, pauses = np.empty(0), math.inf, 0, 0
        while has_room_for(len(samples) + fewest):
            # An odd number is never timed in spans, and each batch ends at another place in a cycle.
            launches = max(len(samples) // (8 if starts else 2), fewest + 2 * (pauses % 2), 3) | 1
            calls, batch = timer.calls, timer.batch(launches)
            secs = self._clock.now() - began
            if timer.method != self._method or secs > _LONGEST_TRIAL_SECS:
                return None
            if batch is None or timer.calls - calls != launches:  # Their places are lost.
                samples = np.empty(0)
                continue
            samples = np.append(samples, _own(batch).samples)
            least_secs = min(least_secs, *batch.samples)
            limit = self._limit_secs(least_secs)
            heavy = samples > max(limit, _OF_THE_HEAVIEST * samples.max())
            # The timer's own cost must not water down the share of heavy calls among those that do nothing.
            all_secs = (samples - min(batch.overheads, default=0)).sum()
            places = bursts(heavy)
            matter = samples[heavy].sum() > _TRIAL_SHARE / 2 * all_secs and stand_apart(samples, heavy)
            starts = len(places) if matter else 0
            is_slow = secs > _SLOW_TRIAL_SECS
            is_enough = is_slow or pauses >= _PAUSES or self._is_undisturbed
            cycles = _FEWER_CYCLES if is_slow else _CYCLES
            if starts and is_enough and (cycle := find_cycle(samples, limit, cycles)):
                return cycle
            quiet = len(samples) - (places[-1] if starts else 0)
            has_gone = quiet >= max(patience, _PATIENCE_GAPS * len(samples) / starts if starts > 1 else 0)
            is_late = secs > s.noise_timeout_secs and not starts and len(samples) >= s.min_launches
            if has_gone or is_late or (is_enough and starts >= _MOST_BURSTS):
                return self._irregular(samples, 1)
            if starts and not self._is_undisturbed:
                self._clock.sleep(chance.random() * min(secs / starts, _LONGEST_PAUSE_SECS))
                pauses += 1
        return None

    def _shown(self) -> Cycle | None:
        if self._is_shared or not self._latest or not self._patience(self._latest):
            return None
        span = self._latest[-1].span
        batches = [batch for batch in self._latest if batch.span == span]
        samples = np.concatenate([batch.samples for batch in batches])[-_LATEST_SAMPLES:]
        limit = self._limit_secs(self._least_secs, span)
        later = [secs for batch in batches for secs in batch.samples[1:]]
        if later and max(later) <= limit:  # A batch's first call is cold, which is our doing.
            return None
        # Thinning breaks the order in a place or two of each batch, which leaves some quarter of it whole.
        is_thin = isinstance(batches[-1], ThinBatch)
        for part in np.array_split(np.array(batches[-1].samples), 4) if is_thin else [samples]:
            if cycle := find_cycle(part, limit, _FEWER_CYCLES + (not self._is_undisturbed), span):
                return cycle
        return self._irregular(samples, span) or (
            None if is_thin else find_evenly_spaced(samples, limit, span)
        )

    def _irregular(self, samples: Floats, span: int) -> Cycle | None:
        """Heavy beside the median, and not just the quickest, so that a wide scatter does not count."""
        limit = self._limit_secs(median(samples), span)
        return find_irregular(samples, limit, span) if self._is_undisturbed else None


def _own(batch: Batch) -> Batch:
    """Without the time for which other processes had the host's core."""
    if not batch.preempted:
        return batch
    samples = [max(secs - batch.preempted.get(place, 0.0), 0.0) for place, secs in enumerate(batch.samples)]
    return replace(batch, samples=samples, preempted={})
