"""One run from start to end. All that can be refused is refused before the results file is touched."""

import time
from contextlib import ExitStack, closing
from importlib.util import find_spec

from adaptbench.errors import AdaptbenchError, UsageError
from adaptbench.experiment import resume
from adaptbench.experiment.clock_watch import ClockWatch
from adaptbench.experiment.entries import identity
from adaptbench.experiment.outputs import Outputs
from adaptbench.experiment.store import Store
from adaptbench.notes import note, relay
from adaptbench.record.context_model import ContextRecord
from adaptbench.record.run import RunView
from adaptbench.reports.terminal import console
from adaptbench.reports.terminal.progress import ProgressDisplay
from adaptbench.runner.recorder import Recorder
from adaptbench.runner.schedule import MeasureAll, Schedule
from adaptbench.runner.site import Site, ThisMachine
from adaptbench.settings import DECLARATIONS
from adaptbench.suite.options import refuse_hidden
from adaptbench.workers.interrupts import Interrupts
from adaptbench.workers.messages import Inventory, Item, Request


class Supervisor:
    def __init__(self, request: Request, outputs: Outputs, schedule: Schedule | None = None) -> None:
        self.total = 0
        self._schedule = schedule or MeasureAll()
        self._began = time.monotonic()
        self._request, self._settings, self._outputs = request, request.settings, outputs
        self._interrupts = Interrupts()
        self._recorder: Recorder | None = None

    def run(self) -> tuple[RunView, KeyboardInterrupt | AdaptbenchError | None]:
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
        site = resources.enter_context(closing(self._site()))
        planned, context = site.plan()
        refuse_hidden(self._request.flags, planned.custom_settings)
        gpus = context["gpus"]  # Resuming may add others.
        items = planned.specializations
        self.total = len(items)

        earlier_secs = 0.0
        if settings.resume:
            items, earlier_secs = self._resume(site, planned, context, store)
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
            self._measure(site, items, store, watch)

    def _site(self) -> Site:
        parts = self._request, self._outputs, self._schedule, self._interrupts, self._relay
        if self._settings.cluster is None:
            for name in (name for name in self._request.flags if name.startswith("cluster_")):
                raise UsageError(
                    f"{DECLARATIONS[name].flag} needs --cluster, or this run would stay on this machine."
                )
            return ThisMachine(*parts)
        if find_spec("distributed") is None:
            raise UsageError("--cluster needs Dask. Install adaptbench with its extra cluster.")
        from adaptbench.experiment.cluster.submitter import Cluster

        return Cluster(*parts)

    def _resume(
        self, site: Site, planned: Inventory, context: ContextRecord, store: Store
    ) -> tuple[list[Item], float]:
        """What is left to measure, and the time spent so far."""
        file = self._outputs.json.file
        if file is None or not file.exists():
            note(f"There is no {self._settings.json_out} to resume, so this run starts from the beginning.")
            return planned.specializations, 0.0
        done, secs, remarks = resume.take_over(file, planned, context, store)
        if done:
            self._outputs.json.resume()
        items = site.to_measure([item for item in planned.specializations if item.index not in done])
        note(f"Resuming: {self.total - len(items):,} of {self.total:,} are finished.", *remarks)
        return items, secs

    def _measure(self, site: Site, items: list[Item], store: Store, watch: ClockWatch | None) -> None:
        terminal = console(stderr=True)
        if self._settings.in_process:
            terminal.is_interactive = False  # Live lines would draw over a debugger's prompt.
        with ProgressDisplay(terminal, self.total, done=self.total - len(items)) as display:
            self._recorder = Recorder(self._settings, store, display, self._interrupts, watch, site.visible)
            try:
                site.measure(items, self._recorder, time.monotonic() - self._began)
            finally:
                self._recorder = None

    def _relay(self, text: str) -> None:
        """Users' prints."""
        if self._recorder is not None:
            self._recorder.write(text)
        else:
            relay(text)
