"""Which configuration is fastest and still right?"""

import os
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from typing import Any
from warnings import warn

from adaptbench.analysis.standings import THRESHOLD_PERCENT
from adaptbench.api.results import Run
from adaptbench.api.tuning import Tuning
from adaptbench.backends import open_backend
from adaptbench.engine.reference import Reference
from adaptbench.engine.task import Task
from adaptbench.errors import AdaptbenchError, UsageError
from adaptbench.experiment.entries import entry_of
from adaptbench.record.context import build_context
from adaptbench.record.context_model import ContextRecord
from adaptbench.record.model import Entry, Kind
from adaptbench.record.naming import specialization_name, unique
from adaptbench.record.shapes import shape_tags
from adaptbench.runner.tuning.here import InThisProcess, Stopped
from adaptbench.runner.tuning.race import Race
from adaptbench.runner.tuning.status import StatusLine
from adaptbench.runner.tuning.terms import NOT_FOR_A_RACE, Terms
from adaptbench.settings import Settings, resolve, validate
from adaptbench.sources.space import check_takes, points_of
from adaptbench.suite.benchmark import canonical_device
from adaptbench.suite.naming import label
from adaptbench.workers.messages import Attempt, Item


def tune(
    make: Callable[..., Callable[..., object]],
    space: Mapping[str, Iterable[Any]] | Iterable[Any],
    *,
    restrict: Callable[..., object] | None = None,
    reference: Callable[..., object] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    check: Callable[..., object] | None = None,
    reset: Callable[..., object] | None = None,
    buffers: Callable[[], object] | None = None,
    stream: object = None,
    backward: bool = False,
    budget_secs: float | None = None,
    threshold_percent: float = THRESHOLD_PERCENT,
    json_out: str | os.PathLike[str] | None = None,
    progress: bool = True,
    name: str | None = None,
    device: str = "gpu",
    **settings: Any,
) -> Tuning:
    """Race the configurations of `space` in this process, and return the fastest that is right.

    `make(**config)` returns the callable to time, and may be called again for each round. `space` is a dict
    of lists, or a list of dicts or of `triton.Config`; `restrict` says which of them to try. One that raises
    or gives a wrong answer is listed with its reason. Times within `threshold_percent` of the best are tied.
    `json_out` saves an ordinary run as the search goes. The other keywords are those of `measure`.
    """
    began = time.monotonic()
    terms = Terms.parse(threshold_percent, budget_secs)
    output = validate({} if json_out is None else {"json_out": json_out})
    resolved, device = resolve(validate(settings, whole_run=False), output), canonical_device(device)
    for unsuited in NOT_FOR_A_RACE & settings.keys():
        raise UsageError(f"A search only times, so {unsuited}= cannot go with it. Give it to measure.")
    points = points_of(space, restrict)
    check_takes(make, points)
    common = Task(int, reset, check, buffers, stream, backward, reference, rtol, atol)
    algo = str(label(name or make))
    names = unique(specialization_name(algo, point.labels) for point in points)
    items = [
        Item(index, names[index], {"algo": algo, **point.labels}, shape_tags(()), device, None, resolved)
        for index, point in enumerate(points)
    ]
    backend = open_backend(device, resolved)
    context = partial(_context, resolved, algo, len(items), device)
    entries: dict[int, tuple[Kind, Entry]] = {}

    with ExitStack() as stack:
        store = None
        if output:
            from adaptbench.experiment.outputs import Outputs
            from adaptbench.experiment.store import Store

            store = stack.enter_context(closing(Store(Outputs(resolved), resolved.spaces_per_indent)))
        if reference is not None:
            common = replace(common, reference=(shared := Reference(reference)))
            if buffers is None:  # now, before any configuration can have spoiled the inputs
                shared.answer((), reset)
        if store is not None:
            store.start(context())
            stack.callback(lambda: store.finish(complete=len(entries) == len(items)))

        def finish(item: Item, outcome: Attempt) -> None:
            entries[item.index] = entry_of(item, terms.noted_in(outcome), resolved)
            if store is not None:
                store.add(*entries[item.index])

        status = stack.enter_context(closing(StatusLine(algo, shown=progress)))
        track = InThisProcess(make, points, common, backend, finish, status)
        try:
            Race(track, terms, resolved.seed).run(items)
        except Stopped as ended:
            finish(ended.item, ended.attempt)
            for item in items:
                if item.index not in entries:
                    finish(item, Attempt(skip_reason=str(ended)))
            warn(f"{ended} `adaptbench tune` goes on after that.", RuntimeWarning, stacklevel=2)

    secs, saved = time.monotonic() - began, None if store is None else store.context

    def run() -> Run:
        from adaptbench.record.io.document import assemble

        return Run(assemble(saved or context(), entries.values(), complete=True, host_secs=secs))

    configs = {index: point.config for index, point in enumerate(points)}
    return Tuning(algo, {}, list(entries.values()), configs, run)


def _context(settings: Settings, algo: str, count: int, device: str) -> ContextRecord:
    """It asks git and the driver, which is worth the wait only if there is to be a run."""
    gpus = []
    if device == "gpu":
        from adaptbench.backends.cuda.driver.device import current_device
        from adaptbench.backends.cuda.info import visible_gpus

        with suppress(AdaptbenchError):  # as after the context has ended
            gpus = [gpu for gpu in visible_gpus() if gpu["uuid"] == current_device().uuid]
    return build_context(settings, custom_settings={}, gpus=gpus, algorithms=[algo], count=count)
