"""Runs one specialization: its set-up, then the engine."""

import os
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

from adaptbench.backends import open_backend
from adaptbench.engine.progress import Listener, ignore
from adaptbench.engine.stopping import choose_rule
from adaptbench.engine.task import BoundCallable, Task
from adaptbench.errors import MeasurementError
from adaptbench.frameworks import dynamo
from adaptbench.measuring.counts import Counts
from adaptbench.measuring.round import Round, brief
from adaptbench.measuring.state import Skipped, State
from adaptbench.record.model import MeasurementRecord
from adaptbench.settings import Settings


@dataclass(frozen=True)
class Outcome:
    """A measurement's body, or the reason for a skip, or neither after a launch for a profiler."""

    body: MeasurementRecord | None = None
    skip_reason: str | None = None
    best_reference_secs: float | None = None  # the host at its quickest, however briefly


def execute(
    function: Callable[[State], object],
    *,
    name: str,
    device: str,
    settings: Settings,
    options: Mapping[str, Any] | None = None,
    listener: Listener = ignore,
    round_number: int = 0,
    most_reference_secs: float | None = None,
    has_set_up: bool = False,
) -> Outcome:
    """Call a benchmark with a fresh State. Its exceptions and the engine's pass through.

    Rounds after the first are brief, have their buffers elsewhere, and take no extra passes. With
    `most_reference_secs`, host code's batches are retaken while the reference loop takes longer. `has_set_up`
    means that the caller has done the set-up already, so that what it compiled must stay.
    """
    if not has_set_up:
        dynamo.reset()
    first = open_backend(device, settings)  # before the set-up, which may warm the card
    counts = Counts()
    finished: list[Callable[[], Outcome]] = []

    def run(task: Task) -> None:
        backend = open_backend(device, settings, traces=True)  # The set-up may have chosen another GPU.
        if settings.profile:
            one_set = replace(settings, cache="hot", given=frozenset({"cache"}))
            backend.launch_for_profiler(BoundCallable(task, one_set, backend.cache_bytes), settings, name)
            finished.append(Outcome)
            return
        used = brief(settings) if round_number else settings
        rule = choose_rule(used, on_gpu=backend.card is not None, most_reference_secs=most_reference_secs)
        with Round(task, backend, used, listener, rule=rule, extras=not round_number) as measured:
            measured.run()
        best_secs = min(
            filter(None, (b.best_reference_secs for b in measured.executor.batches)), default=None
        )
        # Counts may be declared after state.run, so the rates wait until the benchmark has returned.
        finished.append(lambda: Outcome(measured.record(counts), best_reference_secs=best_secs))

    try:
        with first.displace(hash((os.getpid(), round_number))) if round_number else nullcontext():
            function(State(device, settings, options or {}, counts, run))
    except Skipped as skipped:
        return Outcome(skip_reason=str(skipped))
    if not finished:
        raise MeasurementError(
            "The benchmark returned with nothing measured. Call state.run(fn), or state.skip(reason)."
        )
    return finished.pop()()
