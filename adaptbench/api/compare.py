"""Which of these callables is fastest?"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from traceback import walk_tb
from typing import Any

from adaptbench import parsers
from adaptbench.analysis.change import Change
from adaptbench.analysis.speedups import change_between
from adaptbench.api.measure import as_result
from adaptbench.api.ranking import Ranking
from adaptbench.backends import open_backend
from adaptbench.calibration import PROFILE
from adaptbench.checking.held import gpu_addresses_in
from adaptbench.checking.inputs import Inputs
from adaptbench.checking.rounds import shared
from adaptbench.engine.executor import Executor
from adaptbench.engine.stopping import choose_rule
from adaptbench.engine.task import Task
from adaptbench.errors import AdaptbenchError, UsageError, WrongAnswer
from adaptbench.experiment.loop import run_experiment
from adaptbench.experiment.ranking import RankingPolicy
from adaptbench.measuring.counts import Counts
from adaptbench.measuring.round import Round
from adaptbench.settings import resolve, validate
from adaptbench.sources.rivals import Rivals
from adaptbench.suite.benchmark import canonical_device
from adaptbench.workers.direct import DirectWorker
from adaptbench.workers.jobs import Case


def compare(
    callables: Mapping[str, Callable[..., object]],
    *,
    threshold_percent: float = 0.5,
    inputs: Callable[[], object] | None = None,
    reset: Callable[..., object] | None = None,
    check: Callable[..., object] | None = None,
    buffers: Callable[[], object] | None = None,
    stream: object = None,
    backward: bool = False,
    reference: Callable[..., object] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    device: str = "gpu",
    **settings: Any,
) -> Ranking:
    """Measure two or more callables in shuffled turns, until their order is decided.

    The first is the baseline. Differences under `threshold_percent` are `same`. `inputs` returns a tuple of
    arguments that all the callables are given, and is called again between turns. The other keywords are
    those of `measure`, and apply to every callable; `noise_timeout_secs` limits the whole comparison.
    """
    if not isinstance(callables, Mapping) or len({str(name) for name in callables}) < max(len(callables), 2):
        raise UsageError('compare takes two or more callables by name, such as {"old": f, "new": g}.')
    threshold = parsers.parse("threshold_percent", parsers.number(0), threshold_percent)
    resolved = resolve(validate(settings, whole_run=False))
    common = Task(int, reset, check, buffers, stream, backward, reference, rtol, atol, inputs)
    for name, fn in callables.items():
        with _naming(str(name)):
            replace(common, fn=fn)
    device = canonical_device(device)
    backend = open_backend(device, resolved)
    common = shared(common, device == "gpu")
    tasks = {str(name): replace(common, fn=fn) for name, fn in callables.items()}
    with ExitStack() as stack:
        rounds = {}
        for name, task in tasks.items():
            rule = choose_rule(resolved, on_gpu=backend.card is not None, open_ended=True)
            with _naming(name):
                rival = stack.enter_context(Round(task, backend, resolved, rule=rule))
            rival.executor.name = rival.checks.name = name
            rounds[name] = rival
        source = Rivals(
            [rival.executor for rival in rounds.values()],
            common.inputs if isinstance(common.inputs, Inputs) else None,
        )
        cases = [Case(source, index, name, {}, device, resolved) for index, name in enumerate(rounds)]
        policy = RankingPolicy(threshold)
        with _naming():
            source.start()
            run_experiment(policy, [cases], [DirectWorker()])
            source.finish()
            for rival in rounds.values():
                rival.conclude()
                rival.checks.end_turn(verifies=False)
    results = {
        name: as_result(rival.record(Counts()), name, resolved, index)
        for index, (name, rival) in enumerate(rounds.items())
    }
    pairs = {name: policy.change(0, index) for index, name in enumerate(tasks)}
    base, *others = results.values()
    for result in others if resolved.launches else ():
        if base.record["uneven"] or result.record["uneven"]:  # Fixed turns cut its cycles.
            pairs[result.name] = change_between(base, result, threshold)
    has_own_arguments = device == "gpu" and inputs is None and buffers is None
    close = [name for name, pair in pairs.items() if _may_be_placement(pair)] if has_own_arguments else []
    first = next(iter(tasks.values())).fn
    placed = [name for name in close if gpu_addresses_in(tasks[name].fn) != gpu_addresses_in(first)]
    return Ranking.of(results, pairs, placed, decided=policy.decided)


@contextmanager
def _naming(name: str | None = None) -> Iterator[None]:
    """Say whose error it is: `name`'s, or that of the executor that it came through. Its type stays."""
    try:
        yield
    except Exception as error:
        owners = (frame.f_locals.get("self") for frame, _ in walk_tb(error.__traceback__))
        name = name or next((owner.name for owner in owners if isinstance(owner, Executor)), None)
        if name is None or isinstance(error, WrongAnswer):  # which has said so
            raise
        if isinstance(error, AdaptbenchError):
            error.args = (f"{name}: {error}",)
        else:
            error.add_note(f"adaptbench.compare was measuring {name!r}.")
        raise


def _may_be_placement(pair: Change) -> bool:
    reach_secs = max(PROFILE.placement_secs, PROFILE.placement_share * pair.base_secs)
    return pair.verdict in ("faster", "slower") and abs(pair.new_secs - pair.base_secs) <= reach_secs
