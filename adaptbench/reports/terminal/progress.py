"""Progress while a run goes on: live lines in a terminal, and one plain line an event anywhere else."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.live import Live
from rich.text import Text

from adaptbench.engine.progress import Progress
from adaptbench.reports.terminal.screen import Screen
from adaptbench.units import format_duration, format_percent, format_time

_REFRESHES_PER_SECOND = 5
_FIRST_REMARK_SECS = 2.0  # in a log, a specialization that is quicker than this gets only its last line
_REMARK_EVERY_SECS = 30.0
_LONGEST_HELD_TEXT = 1 << 16


@dataclass
class _Task:
    name: str
    next_remark: float
    progress: Progress | None = None
    remarked_phase: str | None = None


class ProgressDisplay:
    """A context manager. A slot is a worker's number, and `done` counts what an earlier run finished."""

    def __init__(
        self, console: Console, total: int, done: int = 0, *, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._console = console
        self._screen = Screen.of(console)
        self._clock = clock
        self._total = total
        self._done = self._done_before = done
        self._failed = 0
        self._began = clock()
        self._tasks: dict[int, _Task] = {}
        self._under_way: dict[int, list[float]] = {}
        self._latest: tuple[str, str] | None = None
        self._held = ""  # the start of a line of the user's
        self._live: Live | None = None

    def __enter__(self) -> Self:
        # Not is_terminal, which FORCE_COLOR also sets for CI logs.
        if self._console.file.isatty() and self._console.is_interactive:
            self._live = Live(
                console=self._console,
                get_renderable=self.frame,
                refresh_per_second=_REFRESHES_PER_SECOND,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start(refresh=True)
            self._console.show_cursor(True)  # a killed run could not bring it back
        return self

    def __exit__(self, *error: object) -> None:
        self._end_line()
        if self._live is not None:
            with suppress(OSError):
                self._live.stop()
            self._live = None

    def start(self, slot: int, name: str) -> None:
        self._tasks[slot] = _Task(self._screen.name(name), self._clock() + _FIRST_REMARK_SECS)

    def under_way(self, slot: int, shares: list[float]) -> None:
        """The share of its rounds that each of this worker's unfinished specializations has had."""
        self._under_way[slot] = shares

    def leave(self, slot: int) -> None:
        self._tasks.pop(slot, None)
        self._under_way.pop(slot, None)

    def update(self, slot: int, progress: Progress) -> None:
        task = self._tasks.get(slot)
        if task is None:
            return
        task.progress = progress
        if self._live is None:
            now = self._clock()
            wait = _REMARK_EVERY_SECS if progress.phase == task.remarked_phase else 0.0
            if now >= task.next_remark + wait:
                task.next_remark, task.remarked_phase = now + _FIRST_REMARK_SECS, progress.phase
                self._log(f"{task.name}: {_status(progress)}")

    def finish(self, slot: int, kind: str, entry: Mapping[str, Any]) -> None:
        self._tasks.pop(slot, None)
        self._done += 1
        self._failed += kind == "failures"
        name, outcome = self._screen.name(entry["name"]), _outcome(kind, entry)
        if self._live is None:
            self._log(f"[{self._done}/{self._total}] {name}: {outcome}")
        elif kind == "failures":
            self._end_line()
            self._print(Text(self._screen.words(f"{name}: {outcome}"), "red"))
        else:
            self._latest = name, outcome

    def write(self, text: str) -> None:
        """Pass on what the user's code printed, above the live lines."""
        if self._live is None:
            self._held = (self._held + text).rpartition("\n")[2][-1:]
            self._send(text)
            return
        lines, newline, self._held = (self._held + text).rpartition("\n")
        if newline:
            self._print(
                Text("\n").join(
                    Text.from_ansi(line.rstrip("\r")) for line in self._encodable(lines).split("\n")
                )
            )
        if len(self._held) > _LONGEST_HELD_TEXT:
            self._end_line()

    def frame(self) -> Text:
        """The live lines as they are now. The refreshing thread calls this."""
        lines = []
        if self._latest is not None:
            lines.append(Text(self._fitted(*self._latest), "dim"))
        tasks = [task for _, task in sorted(self._tasks.copy().items())]
        room = max(1, self._console.height - 4)  # A cluster's would push the tally off the screen.
        lines += [Text(self._fitted(task.name, _status(task.progress))) for task in tasks[:room]]
        if len(tasks) > room:
            lines.append(Text(f"and {len(tasks) - room:,} more", "dim"))
        elapsed = self._clock() - self._began
        tally = f"{self._done:,} of {self._total:,} done" + (
            f", {self._failed:,} failed" if self._failed else ""
        )
        shares = [share for of_slot in self._under_way.copy().values() for share in of_slot]
        tally += f", {len(shares):,} under way" * bool(shares) + f", {format_duration(elapsed)}"
        done = self._done + sum(shares)
        if self._done_before < done < self._total - len(self._tasks):  # the last ones tell their own
            left = elapsed / (done - self._done_before) * (self._total - done)
            tally += f", about {format_duration(left)} left"
        return Text("\n", no_wrap=True, overflow="crop").join([*lines, Text(tally, "bold")])

    def _fitted(self, name: str, status: str) -> str:
        """One line. A long name loses its middle, since its end changes fastest."""
        status = self._screen.words(status)
        room = max(16, self._console.width - cell_len(status) - 2)
        if cell_len(name) > room:
            half = (room - 3) // 2
            name = f"{set_cell_size(name, half)}...{set_cell_size(name[::-1], half)[::-1]}"
        return f"{name}: {status}"

    def _log(self, line: str) -> None:
        self._end_line()
        self._send(self._screen.words(line) + "\n")

    def _end_line(self) -> None:
        if self._held:
            self.write("\n")

    def _encodable(self, text: str) -> str:
        return text.encode(self._screen.encoding, "backslashreplace").decode(self._screen.encoding)

    # A terminal or a pipe that has gone away must not end the run.
    def _send(self, text: str) -> None:
        with suppress(OSError):
            self._console.file.write(self._encodable(text))
            self._console.file.flush()

    def _print(self, text: Text) -> None:
        with suppress(OSError):
            self._console.print(text, soft_wrap=True)


def _status(progress: Progress | None) -> str:
    if progress is None:
        return "setting up"
    parts: list[str] = [progress.phase]
    if progress.phase in ("warming", "cooling") and progress.temp_celsius is not None:
        target = "" if progress.target_celsius is None else f" to {progress.target_celsius:.0f}"
        parts.append(f"{progress.temp_celsius:.0f}{target} °C")
    if progress.noise_percent is not None:
        wanted = "" if progress.tolerance_percent is None else f" (goal {progress.tolerance_percent:g}%)"
        parts.append(f"noise {format_percent(progress.noise_percent)}{wanted}")
    elif progress.batches:
        parts.append(f"batch {progress.batches}")
    if progress.secs_left is not None:
        parts.append(f"up to {format_duration(max(0.0, progress.secs_left))} left")
    return ", ".join(parts)


def _outcome(kind: str, entry: Mapping[str, Any]) -> str:
    if kind == "failures":
        return "failed: " + str(entry["error"]).strip().partition("\n")[0]
    if kind == "skipped":
        return "skipped: " + str(entry["reason"]).strip().partition("\n")[0]
    parts = [format_time(entry["time_secs"]["median"]) + (" (host)" if entry["device"] == "cpu" else "")]
    if entry["noise_percent"] is not None:
        parts.append(f"noise {format_percent(entry['noise_percent'])}")
    return ", ".join(parts + [f"warning {warning['code']}" for warning in entry["warnings"]])
