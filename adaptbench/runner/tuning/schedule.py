"""The schedule of `adaptbench tune`: one race for each shape, in workers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from adaptbench.runner.recorder import Recorder
from adaptbench.runner.schedule import grouped
from adaptbench.runner.tuning.race import Race
from adaptbench.runner.tuning.terms import Terms
from adaptbench.settings import Settings
from adaptbench.text import counted
from adaptbench.workers.messages import Attempt, Item, Measurer, RaceRound


@dataclass(frozen=True)
class RaceEachShape:
    terms: Terms

    def groups(self, items: Iterable[Item]) -> list[list[Item]]:
        return grouped(items, lambda item: item.shape)

    def work(
        self,
        slot: int,
        measurer: Measurer,
        recorder: Recorder,
        settings: Settings,
        start_up_secs: float,
        items: Iterator[Item],
    ) -> None:
        for group in _whole_shapes(items):
            Race(_InWorker(slot, measurer, recorder, self.terms), self.terms, settings.seed).run(group)


def _whole_shapes(items: Iterator[Item]) -> Iterator[list[Item]]:
    """To look at the next item is to take its shape from the other GPUs, so the size says where one ends."""
    group: list[Item] = []
    for item in items:
        if group and item.shape != group[0].shape:  # After --resume, a shape has fewer.
            yield group
            group = []
        group.append(item)
        if len(group) == item.shape_size:
            yield group
            group = []
    if group:
        yield group


@dataclass(frozen=True)
class _InWorker:
    slot: int
    measurer: Measurer
    recorder: Recorder
    terms: Terms

    def attempt(self, item: Item, round: RaceRound) -> Attempt:
        listener = self.recorder.start(self.slot, item, f" (round {round.number})" if round.number else "")
        attempt = self.measurer.race(item, listener, round)
        if attempt.left_behind and (item.settings.in_process or not attempt.needs_restart):
            self.recorder.note_left_behind(item, attempt.left_behind)
        return attempt

    def compile(self, items: Sequence[Item], secs: float) -> None:
        self.recorder.write(f"Compiling {counted(len(items), 'configuration')} side by side ...\n")
        self.recorder.start(self.slot, replace(items[0], name=items[0].shape), " (compiling)")
        self.measurer.compile(secs)

    def finish(self, item: Item, outcome: Attempt) -> None:
        self.recorder.finish(self.slot, item, self.terms.noted_in(outcome))
