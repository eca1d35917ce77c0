"""Where a run measures: on this machine, or on a cluster (see `cluster`)."""

import threading
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack
from typing import Protocol

from adaptbench.experiment.entries import context_of, repository_of
from adaptbench.experiment.outputs import Outputs
from adaptbench.record.context_model import ContextRecord
from adaptbench.runner.backlog import Backlog
from adaptbench.runner.inventory import load
from adaptbench.runner.recorder import Recorder
from adaptbench.runner.schedule import Schedule
from adaptbench.workers import gpus as placement
from adaptbench.workers.client import WorkerClient
from adaptbench.workers.in_process import InProcess
from adaptbench.workers.interrupts import Interrupts
from adaptbench.workers.messages import Gpu, Inventory, Item, Measurer, Request

_WAKE_SECS = 0.1


class Site(Protocol):
    visible: list[Gpu]  # after `plan`: those that a result may name

    def plan(self) -> tuple[Inventory, ContextRecord]:
        """Import the benchmarks. Raises if they cannot be measured here."""

    def to_measure(self, unfinished: list[Item]) -> list[Item]:
        """These, and any finished ones that must be measured again with them."""

    def measure(self, items: list[Item], recorder: Recorder, start_up_secs: float) -> None: ...
    def close(self) -> None: ...


class ThisMachine:
    """A measurer for each GPU that was asked for, and a thread for each if there are several."""

    def __init__(
        self,
        request: Request,
        outputs: Outputs,
        schedule: Schedule,
        interrupts: Interrupts,
        write: Callable[[str], None],
    ) -> None:
        self.visible: list[Gpu] = []
        self._request, self._settings, self._schedule = request, request.settings, schedule
        self._stop = threading.Event()
        self._chosen: list[Gpu] = []
        self._measurers: list[Measurer]
        if self._settings.in_process:
            if self._settings.devices is not None:
                placement.confine_this_process(self._settings.devices)
            self._measurers = [InProcess(request, interrupts, stdout_taken=outputs.take_stdout)]
        else:
            self._chosen = placement.chosen_gpus(self._settings)
            environments = [placement.variables_for(gpu) for gpu in self._chosen] or [{}]
            self._measurers = [WorkerClient(request, write, given, self._stop) for given in environments]

    def plan(self) -> tuple[Inventory, ContextRecord]:
        planned = load(self._measurers[0])
        self.visible = self._measurers[0].survey()
        gpus = self._chosen or self.visible[:1]
        return planned, context_of(self._settings, planned, gpus, repository_of(self._request.paths))

    def to_measure(self, unfinished: list[Item]) -> list[Item]:
        return unfinished

    def measure(self, items: list[Item], recorder: Recorder, start_up_secs: float) -> None:
        slots = len(self._measurers)
        backlog = Backlog(self._schedule.groups(items) if slots > 1 else [items], slots)

        def work(slot: int) -> None:
            share = backlog.for_slot(slot)
            self._schedule.work(slot, self._measurers[slot], recorder, self._settings, start_up_secs, share)

        if slots == 1:
            work(0)
            return
        with ThreadPoolExecutor(slots) as threads:
            try:
                running = {threads.submit(work, slot) for slot in range(slots)}
                while running:
                    # A signal may land on any thread, and is handled only once this one wakes.
                    done, running = wait(running, _WAKE_SECS, FIRST_EXCEPTION)
                    for future in done:
                        future.result()
            finally:
                self._stop.set()

    def close(self) -> None:
        with ExitStack() as each:
            for measurer in self._measurers:
                each.callback(measurer.close)
