"""Which configuration is fastest and still right?"""

import os
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Any
from warnings import warn

from adaptbench.analysis.change import DEFAULT_THRESHOLD_PERCENT
from adaptbench.api.results import Run
from adaptbench.api.tuning import Tuning
from adaptbench.backends import open_backend
from adaptbench.checking.rounds import bind, shared
from adaptbench.engine.task import Task
from adaptbench.errors import AdaptbenchError, UsageError
from adaptbench.experiment.entries import entry_of
from adaptbench.experiment.events import Began, Event, Finished, SlotListener, ignore
from adaptbench.experiment.loop import run_experiment
from adaptbench.experiment.search import SearchPolicy
from adaptbench.experiment.search_options import NOT_FOR_A_SEARCH, SearchOptions
from adaptbench.record.context import build_context
from adaptbench.record.context_model import ContextRecord
from adaptbench.record.model import Entry, Kind
from adaptbench.record.naming import specialization_name, unique
from adaptbench.record.shapes import shape_tags
from adaptbench.reports.terminal.progress import ProgressDisplay
from adaptbench.settings import Settings, resolve, validate
from adaptbench.sources.configurations import Configurations, Stopped
from adaptbench.sources.space import check_takes, points_of
from adaptbench.suite.benchmark import canonical_device
from adaptbench.suite.naming import label
from adaptbench.workers.direct import DirectWorker
from adaptbench.workers.jobs import Case, Skipped


def tune(
    make: Callable[..., Callable[..., object]],
    space: Mapping[str, Iterable[Any]] | Iterable[Any],
    *,
    restrict: Callable[..., object] | None = None,
    inputs: Callable[[], object] | None = None,
    reference: Callable[..., object] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    check: Callable[..., object] | None = None,
    reset: Callable[..., object] | None = None,
    buffers: Callable[[], object] | None = None,
    stream: object = None,
    backward: bool = False,
    budget_secs: float | None = None,
    threshold_percent: float = DEFAULT_THRESHOLD_PERCENT,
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
    options = SearchOptions.parse(threshold_percent, budget_secs)
    output = validate({} if json_out is None else {"json_out": json_out})
    resolved, device = resolve(validate(settings, whole_run=False), output), canonical_device(device)
    for unsuited in NOT_FOR_A_SEARCH & settings.keys():
        raise UsageError(f"A search only times, so {unsuited}= cannot go with it. Give it to measure.")
    points = points_of(space, restrict)
    check_takes(make, points)
    common = Task(int, reset, check, buffers, stream, backward, reference, rtol, atol, inputs)
    algo = str(label(name or make))
    names = unique(specialization_name(algo, point.labels) for point in points)
    backend = open_backend(device, resolved)
    common = shared(common, device == "gpu")
    source = Configurations(make, points, common, backend)
    cases = [
        Case(
            source,
            index,
            names[index],
            {"algo": algo, **point.labels},
            device,
            resolved,
            tuple(shape_tags(())),
        )
        for index, point in enumerate(points)
    ]
    context = partial(_context, resolved, algo, len(cases), device)
    entries: dict[int, tuple[Kind, Entry]] = {}
    with ExitStack() as stack:
        listener: SlotListener = (
            stack.enter_context(closing(ProgressDisplay(inline=True))) if progress else ignore
        )
        store = None
        if output:
            from adaptbench.experiment.outputs import Outputs
            from adaptbench.experiment.recorder import Recorder
            from adaptbench.experiment.store import Store
            from adaptbench.workers.interrupts import Interrupts

            store = stack.enter_context(closing(Store(Outputs(resolved), resolved.spaces_per_indent)))
        if reference is not None and buffers is None:  # An error of its own is no configuration's.
            bind(common, resolved, device == "gpu", backend.cache_bytes, "none")[1].start()
        if store is not None:
            store.start(context())
            stack.callback(lambda: store.finish(complete=len(store.finished) == len(cases)))
            listener = Recorder(resolved, store, listener, Interrupts())

        def emit(event: Event) -> None:
            if isinstance(event, Finished):
                source.forget(event.case)
                entries[event.case.index] = entry_of(event.case, event.outcome, resolved)
            listener(0, event)

        emit(Began(len(cases)))
        try:
            run_experiment(SearchPolicy(options), [cases], [DirectWorker()], emit)
        except Stopped as ended:
            emit(Finished(ended.case, ended.failure))
            for case in cases:
                if case.index not in entries:
                    emit(Finished(case, Skipped(str(ended))))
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
