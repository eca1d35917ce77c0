"""Where the schedulers' news goes: into the store, onto the terminal, and past the clock watch."""

import threading

from adaptbench.engine.progress import Listener, Progress
from adaptbench.experiment.clock_watch import ClockWatch
from adaptbench.experiment.entries import entry_of
from adaptbench.experiment.store import Store
from adaptbench.record.context import add_builds
from adaptbench.record.sources import add_sources
from adaptbench.reports.terminal.progress import ProgressDisplay
from adaptbench.settings import Settings
from adaptbench.text import plain
from adaptbench.workers.interrupts import Interrupts
from adaptbench.workers.messages import Attempt, Gpu, Item


class Recorder:
    """Its methods may be called from any GPU's thread."""

    def __init__(
        self,
        settings: Settings,
        store: Store,
        display: ProgressDisplay,
        interrupts: Interrupts,
        watch: ClockWatch | None,
        visible: list[Gpu],
    ) -> None:
        self._settings, self._store, self._display = settings, store, display
        self._interrupts, self._watch, self._visible = interrupts, watch, visible
        self._lock = threading.Lock()
        self._noted: set[object] = set()

    def start(self, slot: int, item: Item, suffix: str) -> Listener:
        with self._lock:
            self._display.start(slot, item.name + suffix)
        return lambda progress: self._update(slot, item, progress)

    def under_way(self, slot: int, shares: list[float]) -> None:
        with self._lock:
            self._display.under_way(slot, shares)

    def leave(self, slot: int) -> None:
        """The slot has no more work, or has been lost."""
        with self._lock:
            self._display.leave(slot)

    def write(self, text: str) -> None:
        with self._lock:
            self._display.write(text)

    def note_left_behind(self, item: Item, left_behind: list[str]) -> None:
        """What a benchmark has left in a process that cannot be replaced."""
        what = " and ".join(left_behind)
        cure = "Undo that, or drop --in-process." if self._settings.in_process else "Undo that."
        self._note_once(what, f"{item.name} left {what}, which may change later figures. {cure}")

    def note_setback(self, item: Item, round_number: int, attempt: Attempt) -> None:
        how = "failed" if attempt.error is not None else "skipped"
        self._note_once(
            (item.meta["algo"], how),
            f"{item.name} {how} in round {round_number} ({attempt.cause}), so its figure is that of the "
            "rounds before it. If it cannot run twice in one process, --repeat 5 measures its spread.",
        )

    def _note_once(self, subject: object, words: str) -> None:
        if subject not in self._noted:
            self._noted.add(subject)
            self.write(f"{plain(words)}\n")

    def finish(self, slot: int, item: Item, attempt: Attempt) -> None:
        kind, finished = entry_of(item, attempt, self._settings)
        with self._lock, self._interrupts.deferred():
            context = self._store.context
            context["environment"]["packages"] |= attempt.packages
            add_builds(context, attempt.builds)
            if kind != "failures":  # What only a failure has loaded may be mended before --resume.
                add_sources(context, attempt.sources)
            used = finished.get("gpu")
            if used and all(gpu["uuid"] != used["uuid"] for gpu in context["gpus"]):
                # The benchmark has picked a device by itself.
                context["gpus"] += [gpu for gpu in self._visible if gpu["uuid"] == used["uuid"]]
            if self._watch is not None:
                self._watch.judge(finished)
            self._store.add(kind, finished)
            self._display.finish(slot, kind, finished)

    def _update(self, slot: int, item: Item, progress: Progress) -> None:
        with self._lock:
            if self._watch is not None and progress.phase == "measuring":
                self._watch.sample(slot, item.index)
            self._display.update(slot, progress)
