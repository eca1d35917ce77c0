"""Which of these callables is fastest?"""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from adaptbench import parsers
from adaptbench.engine.protocols import WallClock
from adaptbench.engine.race import Race
from adaptbench.engine.task import Task
from adaptbench.errors import UsageError
from adaptbench.measuring.counts import Counts
from adaptbench.measuring.measure import as_result
from adaptbench.measuring.session import body_of, open_card, open_executor
from adaptbench.results.ranking import Ranking
from adaptbench.settings import resolve, validate
from adaptbench.suite.benchmark import canonical_device


def compare(
    callables: Mapping[str, Callable[..., object]],
    *,
    threshold_percent: float = 0.5,
    reset: Callable[..., object] | None = None,
    buffers: Callable[[], object] | None = None,
    stream: object = None,
    device: str = "gpu",
    **settings: Any,
) -> Ranking:
    """Measure two or more callables in shuffled turns, until their order is decided.

    The first is the baseline. Differences under `threshold_percent` are `same`. The other keywords are
    those of `measure`, and apply to every callable; `noise_timeout_secs` limits the whole comparison.
    """
    if not isinstance(callables, Mapping) or len({str(name) for name in callables}) < max(len(callables), 2):
        raise UsageError('compare takes two or more callables by name, such as {"old": f, "new": g}.')
    threshold = parsers.parse("threshold_percent", parsers.number(0), threshold_percent)
    resolved = resolve(validate(settings, whole_run=False))
    tasks = {str(name): Task(fn, reset, None, buffers, stream) for name, fn in callables.items()}
    card = open_card(canonical_device(device), resolved)
    # More rounds average noise out here, where a larger batch would throw the earlier rounds away.
    racing = replace(resolved, max_gpu_ms_per_batch=0.0)
    with ExitStack() as stack:
        executors = [stack.enter_context(open_executor(task, card, racing)) for task in tasks.values()]
        race = Race(executors, WallClock(), threshold)
        race.run()
    duels = {name: race.duel(0, index) for index, name in enumerate(tasks)}
    return Ranking(
        results={
            name: as_result(body_of(executor, card, Counts()), name, resolved, index)
            for index, (name, executor) in enumerate(zip(tasks, executors, strict=True))
        },
        ratios={name: duel.ratio for name, duel in duels.items()},
        ci95={name: duel.ci95 for name, duel in duels.items()},
        verdicts={name: duel.verdict for name, duel in duels.items()},
        decided=race.decided,
    )
