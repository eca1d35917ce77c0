"""Where the loop's events go: into the store, past the clock watch, and on to whoever shows them."""

import threading

from adaptbench.engine.progress import Progress
from adaptbench.experiment.clock_watch import ClockWatch
from adaptbench.experiment.entries import add_code, entry_of
from adaptbench.experiment.events import Event, Finished, RoundEnded, SlotListener, Started
from adaptbench.experiment.history import is_unfinished
from adaptbench.experiment.store import Store
from adaptbench.record.context_model import GpuRecord
from adaptbench.settings import Settings
from adaptbench.workers.interrupts import Interrupts


class Recorder:
    """A `SlotListener`, which any GPU's thread may call. `visible` are the GPUs that a result may name."""

    def __init__(
        self,
        settings: Settings,
        store: Store,
        show: SlotListener,
        interrupts: Interrupts,
        watch: ClockWatch | None = None,
        visible: list[GpuRecord] | None = None,
    ) -> None:
        self._settings, self._store, self._show = settings, store, show
        self._interrupts, self._watch = interrupts, watch
        self._visible = [] if visible is None else visible
        self._lock = threading.Lock()
        self._measuring: dict[int, int] = {}  # by slot, the case's index

    def __call__(self, slot: int, event: Event) -> None:
        with self._lock, self._interrupts.deferred():
            self._record(slot, event)
            self._show(slot, event)

    def _record(self, slot: int, event: Event) -> None:
        store, context = self._store, self._store.context
        match event:
            case Started(case):
                self._measuring[slot] = case.index
                store.save_if_due()
            case Progress(phase="measuring") if self._watch is not None:
                self._watch.sample(slot, self._measuring[slot])
            case RoundEnded(case, kind, number, outcome):
                if not number:
                    add_code(context, outcome)
                _, made = entry_of(case, outcome, self._settings)
                store.add_round(made, {"kind": kind, "number": number, "process": outcome.process})
            case Finished(case, outcome):
                entry_kind, made = entry_of(case, outcome, self._settings)
                # An interrupt may have come as it was finished.
                if is_unfinished(made) and case.name in store.finished:
                    return
                add_code(context, outcome)
                used = made.get("gpu")
                if used and all(gpu["uuid"] != used["uuid"] for gpu in context["gpus"]):
                    # The benchmark has picked a device by itself.
                    context["gpus"] += [gpu for gpu in self._visible if gpu["uuid"] == used["uuid"]]
                if self._watch is not None:
                    self._watch.judge(made)
                store.add(entry_kind, made)
