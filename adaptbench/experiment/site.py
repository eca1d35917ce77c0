"""Where a run measures: on this machine, or on a cluster (see `cluster`)."""

import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Protocol

from adaptbench.experiment.backlog import Backlog
from adaptbench.experiment.control import Control
from adaptbench.experiment.entries import context_of, repository_of
from adaptbench.experiment.events import SlotListener
from adaptbench.experiment.loop import run_experiment
from adaptbench.experiment.outputs import Outputs
from adaptbench.experiment.policy import RunPolicy
from adaptbench.record.context_model import ContextRecord, GpuRecord
from adaptbench.sources.inventory import Inventory, needed_gpus, take_inventory
from adaptbench.sources.judging.worker import JudgingWorker
from adaptbench.sources.request import Request
from adaptbench.workers import gpus
from adaptbench.workers.forked import ForkedWorker
from adaptbench.workers.in_process import InProcessWorker
from adaptbench.workers.jobs import Case
from adaptbench.workers.servers import Sharing
from adaptbench.workers.threads import side_by_side


def worker_for(
    request: Request,
    write: Callable[[str], None],
    variables: Mapping[str, str],
    stop: threading.Event,
    cwd: Path | None = None,
    sharing: Sharing | None = None,
) -> ForkedWorker | JudgingWorker:
    if request.judged_on:
        return JudgingWorker(variables, stop, cwd)
    return ForkedWorker(write, variables, stop, cwd, sharing)


class Site(Protocol):
    visible: list[GpuRecord]  # after `plan`: those that a result may name

    def plan(self) -> tuple[Inventory, ContextRecord]:
        """Import the benchmarks. Raises if they cannot be measured here."""

    def to_measure(self, unfinished: list[Case]) -> list[Case]:
        """These, and any finished ones that must be measured again with them."""

    def measure(self, cases: list[Case], listener: SlotListener) -> None: ...

    def close(self) -> None: ...


class ThisMachine:
    """A worker and a loop for each GPU that was asked for, each in a thread if there are several."""

    def __init__(
        self,
        request: Request,
        outputs: Outputs,
        policy: RunPolicy,
        control: Control,
        write: Callable[[str], None],
    ) -> None:
        self.visible: list[GpuRecord] = []
        self._request, self._settings, self._policy = request, request.settings, policy
        self._stop = control.stop
        self._chosen: list[GpuRecord] = []
        self._workers: list[InProcessWorker | ForkedWorker | JudgingWorker]
        if self._settings.in_process:
            if self._settings.devices is not None:
                gpus.confine_this_process(self._settings.devices)
            self._workers = [InProcessWorker(control.interrupts, stdout_taken=outputs.take_stdout)]
        else:
            self._chosen = gpus.chosen_gpus(self._settings)
            environments = [gpus.variables_for(gpu) for gpu in self._chosen] or [{}]
            self._workers = []
            for variables in (control.variables | given for given in environments):
                sharing = None if control.watched is None else Sharing(control.servers, variables)
                self._workers.append(worker_for(request, write, variables, self._stop, sharing=sharing))

    def plan(self) -> tuple[Inventory, ContextRecord]:
        planned = take_inventory(self._workers[0], self._request)
        self.visible = needed_gpus(self._workers[0], planned.cases, self._settings)
        used = self._chosen or self.visible[:1]
        return planned, context_of(self._settings, planned, used, repository_of(self._request.paths))

    def to_measure(self, unfinished: list[Case]) -> list[Case]:
        return unfinished

    def measure(self, cases: list[Case], listener: SlotListener) -> None:
        backlog = Backlog(self._policy.groups(cases), len(self._workers))
        loops = [
            partial(run_experiment, self._policy, backlog.for_slot(slot), [worker], partial(listener, slot))
            for slot, worker in enumerate(self._workers)
        ]
        side_by_side(loops, self._stop)

    def close(self) -> None:
        with ExitStack() as each:
            for worker in self._workers:
                each.callback(worker.close)
