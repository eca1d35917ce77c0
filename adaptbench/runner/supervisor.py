"""One run from start to end. All that can be refused is refused before the results file is touched."""

import os
import threading
import time
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from pathlib import Path

from adaptbench.errors import AdaptbenchError
from adaptbench.record.context_model import ContextRecord
from adaptbench.record.run import Run
from adaptbench.reports.terminal import console
from adaptbench.reports.terminal.progress import ProgressDisplay
from adaptbench.runner import inventory, placement, resume
from adaptbench.runner.backlog import Backlog
from adaptbench.runner.clock_watch import ClockWatch
from adaptbench.runner.entries import context_of, identity
from adaptbench.runner.notes import note, relay
from adaptbench.runner.outputs import Outputs
from adaptbench.runner.recorder import Recorder
from adaptbench.runner.schedule import MeasureAll, Schedule
from adaptbench.runner.store import Store
from adaptbench.runner.worker.client import WorkerClient
from adaptbench.runner.worker.in_process import InProcess
from adaptbench.runner.worker.interrupts import Interrupts
from adaptbench.runner.worker.messages import Gpu, Inventory, Item, Measurer, Request
from adaptbench.settings import Settings

_WAKE_SECS = 0.1


class Supervisor:
    def __init__(self, request: Request, outputs: Outputs, schedule: Schedule | None = None) -> None:
        self.total = 0
        self._schedule = schedule or MeasureAll()
        self._began = time.monotonic()
        self._request, self._settings, self._outputs = request, request.settings, outputs
        self._interrupts = Interrupts()
        self._stop = threading.Event()
        self._recorder: Recorder | None = None

    def run(self) -> tuple[Run, KeyboardInterrupt | AdaptbenchError | None]:
        """Returns what was finished, and what cut the run short, if anything. Raises if it never began."""
        with self._interrupts, closing(Store(self._outputs, self._settings.spaces_per_indent)) as store:
            ending: KeyboardInterrupt | AdaptbenchError | None = None
            try:
                try:
                    with ExitStack() as resources:
                        self._work(store, resources)
                finally:
                    if store.started:
                        with self._interrupts.deferred():
                            store.finish(complete=len(store) == self.total)
            except (KeyboardInterrupt, AdaptbenchError) as error:
                if not store.started:
                    raise
                ending = error
            return store.run(), ending

    def _work(self, store: Store, resources: ExitStack) -> None:
        settings = self._settings
        chosen, measurers = self._measurers()
        for measurer in measurers:
            resources.callback(measurer.close)
        planned = inventory.load(measurers[0])
        items = planned.specializations
        self.total = len(items)
        visible = measurers[0].survey()
        gpus = chosen or visible[:1]
        context = _context(settings, planned, gpus, self._request.paths)

        earlier_secs = 0.0
        if settings.resume:
            items, earlier_secs = self._resume(planned, context, store)
        if settings.dry:
            for item in items:
                store.keep("skipped", {**identity(item), "reason": "dry run"})
            items = []
        watch = None
        if settings.lock_clocks is not None and items:
            from adaptbench.backends.cuda.monitor.clock_lock import ClockLock

            lock = ClockLock([gpu["uuid"] for gpu in gpus], settings.lock_clocks)
            watch = ClockWatch(resources.enter_context(lock), context)
            note(f"The SM clock is locked at {lock.mhz} MHz for this run.")
        with self._interrupts.deferred():
            store.start(context, earlier_secs)
        if items:
            self._measure(items, measurers, store, watch, visible)

    def _measurers(self) -> tuple[list[Gpu], list[Measurer]]:
        """The GPUs that were asked for, and a measurer for each. None has started yet."""
        request, settings = self._request, self._settings
        if settings.in_process and settings.devices is not None:
            placement.confine_this_process(settings.devices)
        if settings.in_process:
            return [], [InProcess(request, self._interrupts, stdout_taken=self._outputs.take_stdout)]
        chosen = placement.chosen_gpus(settings)
        environments = [placement.variables_for(gpu) for gpu in chosen] or [{}]
        return chosen, [
            WorkerClient(request, self._relay, variables, self._stop) for variables in environments
        ]

    def _resume(self, planned: Inventory, context: ContextRecord, store: Store) -> tuple[list[Item], float]:
        """What is left to measure, and the time spent so far."""
        file = self._outputs.json.file
        if file is None or not file.exists():
            note(f"There is no {self._settings.json_out} to resume, so this run starts from the beginning.")
            return planned.specializations, 0.0
        done, secs, remarks = resume.take_over(file, planned, context, store)
        note(f"Resuming: {len(done):,} of {self.total:,} are finished.", *remarks)
        return [item for item in planned.specializations if item.index not in done], secs

    def _measure(
        self,
        items: list[Item],
        measurers: list[Measurer],
        store: Store,
        watch: ClockWatch | None,
        visible: list[Gpu],
    ) -> None:
        terminal = console(stderr=True)
        if self._settings.in_process:
            terminal.is_interactive = False  # Live lines would draw over a debugger's prompt.
        backlog = Backlog(self._schedule.groups(items) if len(measurers) > 1 else [items], len(measurers))
        with ProgressDisplay(terminal, self.total, done=len(store)) as display:
            recorder = Recorder(self._settings, store, display, self._interrupts, watch, visible)
            self._recorder = recorder

            start_up_secs = time.monotonic() - self._began

            def work(slot: int) -> None:
                share = backlog.for_slot(slot)
                self._schedule.work(slot, measurers[slot], recorder, self._settings, start_up_secs, share)

            try:
                if len(measurers) == 1:
                    work(0)
                    return
                with ThreadPoolExecutor(len(measurers)) as threads:
                    try:
                        running = {threads.submit(work, slot) for slot in range(len(measurers))}
                        while running:
                            # A signal may land on any thread, and is handled only once this one wakes.
                            done, running = wait(running, _WAKE_SECS, FIRST_EXCEPTION)
                            for future in done:
                                future.result()
                    finally:
                        self._stop.set()
            finally:
                self._recorder = None

    def _relay(self, text: str) -> None:
        """Users' prints."""
        if self._recorder is not None:
            self._recorder.write(text)
        else:
            relay(text)


def _context(settings: Settings, planned: Inventory, gpus: list[Gpu], paths: list[Path]) -> ContextRecord:
    """The repository that is recorded is the first path's; for the built-in suite, the current folder's."""
    folder = None if not paths else paths[0] if os.path.isdir(paths[0]) else paths[0].parent
    return context_of(settings, planned, gpus, folder)
