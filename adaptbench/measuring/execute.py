"""Runs one specialization: its set-up, then the engine."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, TypeVar

from adaptbench.backends import Backend, open_backend
from adaptbench.checking.rounds import bind
from adaptbench.engine.checking import Depth
from adaptbench.engine.progress import Listener, ignore
from adaptbench.engine.task import BoundCallable, Task
from adaptbench.errors import MeasurementError
from adaptbench.measuring.correction import SharedCorrection
from adaptbench.measuring.counts import Counts
from adaptbench.measuring.round import Round
from adaptbench.measuring.state import State
from adaptbench.record.model import KernelRecord, MeasurementRecord
from adaptbench.settings import Settings

T = TypeVar("T")
Benchmark = Callable[[State], object]


def execute(
    function: Benchmark,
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
    is_rehearsal: bool = False,
) -> MeasurementRecord | None:
    """Call a benchmark with a fresh State. Its exceptions, its skip and the engine's errors pass through.

    The benchmark sees `settings`, and is measured by `round_settings` if there are any. With a `seed`, its
    buffers lie elsewhere than they would have. After a launch for a profiler or a rehearsal,
    there is no record.
    """
    first = open_backend(device, settings)  # before the set-up, which may warm the card
    counts = Counts()

    def run(task: Task) -> Round | None:
        backend = open_backend(device, settings, traces=True)  # The set-up may have chosen another GPU.
        if settings.profile:
            backend.launch_for_profiler(_unchecked(task, backend, settings), settings, name)
            return None
        used = round_settings or settings
        with Round(
            task, backend, used, listener, extras=extras, depth=depth, correction=correction
        ) as measured:
            if is_rehearsal:
                measured.executor.rehearse()
                return None
            measured.run()
        return measured

    with nullcontext() if seed is None else first.displace(seed):
        measured = _call(function, device, settings, options or {}, counts, run)
    # Counts may be declared after state.run, so the rates have waited until the benchmark returned.
    return None if measured is None else measured.record(counts)


def trace(
    function: Benchmark, device: str, settings: Settings, options: Mapping[str, Any]
) -> list[KernelRecord]:
    """A benchmark's kernels, if they can be told. The process should time nothing after this."""
    return with_callable(
        function,
        device,
        settings,
        options,
        lambda bound: open_backend(device).list_kernels(bound, settings) or [],
    )


def with_callable(
    function: Benchmark,
    device: str,
    settings: Settings,
    options: Mapping[str, Any],
    use: Callable[[BoundCallable], T],
) -> T:
    """Call a benchmark, and `use` what it gives to state.run, in place of checking and timing that."""
    return _call(
        function,
        device,
        settings,
        options,
        Counts(),
        lambda task: use(_unchecked(task, open_backend(device), settings)),
    )


def _call(
    function: Benchmark,
    device: str,
    settings: Settings,
    options: Mapping[str, Any],
    counts: Counts,
    run: Callable[[Task], T],
) -> T:
    finished: list[T] = []
    function(State(device, settings, options, counts, lambda task: finished.append(run(task))))
    if not finished:
        raise MeasurementError(
            "The benchmark returned with nothing measured. Call state.run(fn), or state.skip(reason)."
        )
    return finished.pop()


def _unchecked(task: Task, backend: Backend, settings: Settings) -> BoundCallable:
    one_set = replace(settings, cache="hot", given=frozenset({"cache"}))
    task = replace(task, check=None, reference=None, rtol=None, atol=None)
    bound, checks = bind(task, one_set, backend.card is not None, backend.cache_bytes, "none")
    checks.restore_all_that_changes()
    return bound
