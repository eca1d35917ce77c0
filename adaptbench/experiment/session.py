"""One `run` or `tune` from start to end. Whatever is refused is refused before a file is touched."""

from contextlib import ExitStack, closing
from importlib.util import find_spec

from adaptbench.errors import AdaptbenchError, UsageError
from adaptbench.experiment import resume
from adaptbench.experiment.clock_watch import ClockWatch
from adaptbench.experiment.control import Control
from adaptbench.experiment.entries import entry_of
from adaptbench.experiment.events import Began, Note, Printed, SlotListener
from adaptbench.experiment.outputs import Outputs
from adaptbench.experiment.policy import RunPolicy
from adaptbench.experiment.recorder import Recorder
from adaptbench.experiment.site import Site, ThisMachine
from adaptbench.experiment.store import Store
from adaptbench.record.context_model import ContextRecord
from adaptbench.settings import DECLARATIONS
from adaptbench.sources.inventory import Inventory
from adaptbench.sources.request import Request
from adaptbench.workers.jobs import Case, Skipped

CutShort = KeyboardInterrupt | AdaptbenchError | None


class Session:
    def __init__(
        self,
        request: Request,
        policy: RunPolicy,
        outputs: Outputs,
        store: Store,
        show: SlotListener,
        control: Control,
    ) -> None:
        self.total = 0
        self._request, self._settings, self._policy = request, request.settings, policy
        self._outputs, self._store, self._show = outputs, store, show
        self._control, self._interrupts = control, control.interrupts

    def run(self) -> CutShort:
        """Returns what cut the run short, if anything. Raises if it never began."""
        store = self._store
        with self._interrupts:
            try:
                try:
                    with ExitStack() as resources:
                        self._work(resources)
                finally:
                    if store.started:
                        with self._interrupts.deferred():
                            store.finish(complete=len(store.finished) == self.total)
            except (KeyboardInterrupt, AdaptbenchError) as error:
                if not store.started:
                    raise
                return error
        return None

    def _work(self, resources: ExitStack) -> None:
        settings, store = self._settings, self._store
        site = resources.enter_context(closing(self._site()))
        planned, context = site.plan()
        if planned.note is not None:
            self._note(planned.note)
        gpus = context["gpus"]  # Resuming may add others.
        cases, earlier_secs = planned.cases, 0.0
        self.total = len(cases)
        if settings.resume:
            cases, earlier_secs = self._resume(site, planned, context)
        if settings.dry:
            for case in cases:
                store.keep(*entry_of(case, Skipped("dry run"), settings))
            cases = []
        watch = None
        if settings.lock_clocks is not None and cases:
            from adaptbench.backends.cuda.monitor.clock_lock import ClockLock

            lock = ClockLock([gpu["uuid"] for gpu in gpus], settings.lock_clocks)
            watch = ClockWatch(resources.enter_context(lock), context)
            self._note(f"The SM clock is locked at {lock.mhz} MHz for this run.")
        with self._interrupts.deferred():
            store.start(context, earlier_secs)
        if cases:
            self._show(0, Began(self.total, done=self.total - len(cases)))
            site.measure(cases, Recorder(settings, store, self._show, self._interrupts, watch, site.visible))

    def _site(self) -> Site:
        parts = self._request, self._outputs, self._policy
        if self._settings.cluster is None:
            for name in (name for name in self._request.flags if name.startswith("cluster_")):
                raise UsageError(
                    f"{DECLARATIONS[name].flag} needs --cluster, or this run would stay on this machine."
                )
            return ThisMachine(*parts, self._control, self._relay)
        if find_spec("distributed") is None:
            raise UsageError("--cluster needs Dask. Install adaptbench with its extra cluster.")
        from adaptbench.experiment.cluster.submitter import Cluster

        return Cluster(*parts, self._interrupts, self._relay)

    def _resume(self, site: Site, planned: Inventory, context: ContextRecord) -> tuple[list[Case], float]:
        """What is left to measure, and the time spent so far."""
        file = self._outputs.json.file
        if file is None or (earlier := resume.unfinished_run(file)) is None:
            self._note(f"There is no unfinished run in {self._settings.json_out}, so this one starts anew.")
            return planned.cases, 0.0
        done, secs, remarks = resume.take_over(earlier, file, planned, context, self._store)
        if done:
            self._outputs.json.resume()
        cases = site.to_measure([case for case in planned.cases if case.index not in done])
        self._store.finished -= {case.name for case in cases}
        kept = f"{self.total - len(cases):,} of {self.total:,} are finished"
        self._note(f"Resuming: {kept}, in a run that began at {context['general']['date']}.", *remarks)
        return cases, secs

    def _note(self, *lines: str) -> None:
        for line in lines:
            self._show(0, Note(line))

    def _relay(self, text: str) -> None:
        self._show(0, Printed(text))
