"""Runs one specialization: its set-up, then the engine."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from adaptbench.backends import open_backend
from adaptbench.checking.rounds import bind
from adaptbench.engine.checking import Depth
from adaptbench.engine.progress import Listener, ignore
from adaptbench.engine.task import Task
from adaptbench.errors import MeasurementError
from adaptbench.measuring.correction import SharedCorrection
from adaptbench.measuring.counts import Counts
from adaptbench.measuring.round import Round
from adaptbench.measuring.state import State
from adaptbench.record.model import MeasurementRecord
from adaptbench.settings import Settings


def execute(
    function: Callable[[State], object],
    *,
    name: str,
    device: str,
    settings: Settings,
    options: Mapping[str, Any] | None = None,
    listener: Listener = ignore,
    round_settings: Settings | None = None,
    extras: bool = True,
    depth: Depth = "full",
    seed: int | None = None,
    correction: SharedCorrection | None = None,
) -> MeasurementRecord | None:
    """Call a benchmark with a fresh State. Its exceptions, its skip and the engine's errors pass through.

    The benchmark sees `settings`, and is measured by `round_settings` if there are any. With a `seed`, its
    buffers lie elsewhere than they would have. After a launch for a profiler, there is no record.
    """
    first = open_backend(device, settings)  # before the set-up, which may warm the card
    counts = Counts()
    finished: list[Round | None] = []

    def run(task: Task) -> None:
        backend = open_backend(device, settings, traces=True)  # The set-up may have chosen another GPU.
        if settings.profile:
            one_set = replace(settings, cache="hot", given=frozenset({"cache"}))
            unchecked = replace(task, check=None, reference=None, rtol=None, atol=None)
            bound, checks = bind(unchecked, one_set, device == "gpu", backend.cache_bytes, "none")
            checks.restore_all_that_changes()
            backend.launch_for_profiler(bound, settings, name)
            finished.append(None)
            return
        used = round_settings or settings
        with Round(
            task, backend, used, listener, extras=extras, depth=depth, correction=correction
        ) as measured:
            measured.run()
        finished.append(measured)

    with nullcontext() if seed is None else first.displace(seed):
        function(State(device, settings, options or {}, counts, run))
    if not finished:
        raise MeasurementError(
            "The benchmark returned with nothing measured. Call state.run(fn), or state.skip(reason)."
        )
    # Counts may be declared after state.run, so the rates have waited until the benchmark returned.
    measured = finished.pop()
    return None if measured is None else measured.record(counts)
