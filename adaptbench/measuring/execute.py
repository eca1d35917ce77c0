"""Runs one specialization: its set-up, then the engine."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from adaptbench.engine.progress import Listener, ignore
from adaptbench.engine.task import Task
from adaptbench.errors import MeasurementError
from adaptbench.measuring.counts import Counts
from adaptbench.measuring.session import body_of, open_card, open_executor, profile
from adaptbench.measuring.state import Skipped, State
from adaptbench.settings import Settings


@dataclass(frozen=True)
class Outcome:
    """A measurement's body, or the reason for a skip, or neither after a launch for a profiler."""

    body: dict[str, Any] | None = None
    skip_reason: str | None = None


def execute(
    function: Callable[[State], object],
    *,
    name: str,
    device: str,
    settings: Settings,
    options: Mapping[str, Any] | None = None,
    listener: Listener = ignore,
) -> Outcome:
    """Call a benchmark with a fresh State. Its exceptions and the engine's pass through."""
    open_card(
        device, settings
    )  # before the set-up, which may warm the card, so that it is first seen at rest
    counts = Counts()
    finished: list[Callable[[], Outcome]] = []

    def run(task: Task) -> None:
        card = open_card(device, settings)  # again, since the set-up may have chosen another GPU
        if settings.profile:
            profile(task, card, settings, name)
            finished.append(Outcome)
            return
        with open_executor(task, card, settings, listener) as executor:
            executor.run()
        # Counts may be declared after state.run, so the rates wait until the benchmark has returned.
        finished.append(lambda: Outcome(body_of(executor, card, counts)))

    try:
        function(State(device, settings, options or {}, counts, run))
    except Skipped as skipped:
        return Outcome(skip_reason=str(skipped))
    if not finished:
        raise MeasurementError(
            "The benchmark returned with nothing measured. Call state.run(fn), or state.skip(reason)."
        )
    return finished.pop()()
