"""The loop's events as progress: live lines in a terminal, and one plain line an event anywhere else."""

import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from adaptbench.engine.progress import Progress
from adaptbench.experiment import events
from adaptbench.record.result import ResultView
from adaptbench.reports import terminal
from adaptbench.text import plain
from adaptbench.units import format_duration, format_percent, format_time
from adaptbench.workers.jobs import Failed, Measured, Outcome, cause

if TYPE_CHECKING:  # A search that ends within a second should not wait for Rich.
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    from adaptbench.reports.terminal.screen import Screen

_REFRESHES_PER_SECOND = 5
_QUIET_SECS = 1.0  # Inside a user's program, what is quicker says nothing.
_FIRST_REMARK_SECS = 2.0  # in a log, a round that is quicker than this gets no line of its own
_REMARK_EVERY_SECS = 30.0
_TALLY_EVERY_SECS = 10.0  # in a log that has had no other line
_LONGEST_HELD_TEXT = 1 << 16
_USUAL_ROUNDS = 10  # of a case, for a guess at the time that is left


@dataclass
class _Task:
    name: str
    next_remark: float
    progress: Progress | None = None
    remarked_phase: str | None = None


class ProgressDisplay:
    """A `SlotListener` for any thread. Close it at the end.

    `inline` is for a user's own program, in which the timing runs too. No thread then redraws the lines, and
    a finished case gets none.
    """

    def __init__(
        self,
        console: "Console | None" = None,
        *,
        live: bool = True,
        inline: bool = False,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._given_console, self._may_be_live, self._inline, self._clock = console, live, inline, clock
        self._lock = threading.RLock()
        self._total = self._done = self._done_before = self._failed = 0
        self._began = self._shown_at = clock()
        self._tasks: dict[int, _Task] = {}
        self._under_way: dict[str, int] = {}  # each one's rounds so far
        self._latest: tuple[str, str] | None = None
        self._latest_failure: tuple[str, str] | None = None  # The table tells of them all, each cause once.
        self._held = ""  # the start of a line of the user's
        self._live: Live | None = None

    def __call__(self, slot: int, event: events.Event) -> None:
        with self._lock:
            match event:
                case events.Began(total, done):
                    self._total, self._done, self._done_before = total, done, done
                    self._began = self._shown_at = self._clock()
                case events.Started(case, stage):
                    name = f"{case.name} ({stage})" if stage else case.name
                    self._tasks[slot] = _Task(name, self._clock() + _FIRST_REMARK_SECS)
                case Progress():
                    self._update(slot, event)
                case events.RoundEnded(case, _, number):
                    self._under_way[case.name] = number + 1
                case events.Finished(case, outcome):
                    self._finish(
                        slot, case.name, "" if self._inline else _words(outcome), isinstance(outcome, Failed)
                    )
                case events.Decided(name, words):
                    self._finish(slot, name, words, words.startswith("failed"), stays=True)
                case events.Left():
                    self._tasks.pop(slot, None)
                case events.Note(text):
                    self._end_line()
                    self._write(f"{plain(text)}\n")
                case events.Printed(text):
                    self._write(text)
            if self._total:
                self._refresh()

    def close(self) -> None:
        self._end_line()
        if self._live is not None:
            with suppress(OSError):
                self._live.stop()
            self._live = None

    def frame(self) -> "Text":
        """The live lines as they are now. The refreshing thread calls this."""
        from rich.text import Text

        lines = []
        if self._latest_failure is not None:
            lines.append(Text(self._fitted(*self._latest_failure), "red"))
        if self._latest is not None:
            lines.append(Text(self._fitted(*self._latest), "dim"))
        tasks = [task for _, task in sorted(self._tasks.copy().items())]
        room = max(1, self._console.height - 5)  # A cluster's would push the tally off the screen.
        lines += [Text(self._fitted(task.name, _status(task.progress))) for task in tasks[:room]]
        if len(tasks) > room:
            lines.append(Text(f"and {len(tasks) - room:,} more", "dim"))
        return Text("\n", no_wrap=True, overflow="crop").join([*lines, Text(self._tally(), "bold")])

    @cached_property
    def _console(self) -> "Console":
        return self._given_console or terminal.console(stderr=True)

    @cached_property
    def _screen(self) -> "Screen":
        from adaptbench.reports.terminal.screen import Screen

        return Screen.of(self._console)

    @cached_property
    def _is_live(self) -> bool:
        # Not is_terminal, which FORCE_COLOR also sets for CI logs.
        return self._may_be_live and self._console.file.isatty() and self._console.is_interactive

    def _refresh(self) -> None:
        now = self._clock()
        if self._inline and (now - self._began < _QUIET_SECS or sys.stderr is None):
            return
        if self._is_live and self._live is None:
            self._start_live()
        elif self._live is not None and self._inline and now - self._shown_at > 1 / _REFRESHES_PER_SECOND:
            self._shown_at = now
            with suppress(OSError):
                self._live.refresh()
        elif self._live is None and now - self._shown_at > _TALLY_EVERY_SECS:
            self._log(f"{self._tally()}.")

    def _start_live(self) -> None:
        from rich.live import Live

        self._end_line()
        self._live = Live(
            console=self._console,
            get_renderable=self.frame,
            auto_refresh=not self._inline,
            refresh_per_second=_REFRESHES_PER_SECOND,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        with suppress(OSError):
            self._live.start(refresh=True)
            self._console.show_cursor(True)  # a killed run could not bring it back

    def _tally(self) -> str:
        elapsed, rounds = self._clock() - self._began, list(self._under_way.copy().values())
        tally = f"{self._done:,} of {self._total:,} done" + f", {self._failed:,} failed" * bool(self._failed)
        tally += f", {len(rounds):,} under way" * bool(rounds) + f", {format_duration(elapsed)}"
        done = self._done + sum(min(count / _USUAL_ROUNDS, 1) for count in rounds)
        # How many more rounds the last ones need cannot be told.
        if self._done_before < done and self._done + len(rounds) < self._total - len(self._tasks):
            secs = elapsed / (done - self._done_before) * (self._total - done)
            tally += f", about {format_duration(secs)} left"
        return tally

    def _update(self, slot: int, progress: Progress) -> None:
        if (task := self._tasks.get(slot)) is None:
            return
        task.progress = progress
        now, wait = self._clock(), _REMARK_EVERY_SECS if progress.phase == task.remarked_phase else 0.0
        if self._live is None and now >= task.next_remark + wait:
            task.next_remark, task.remarked_phase = now + _FIRST_REMARK_SECS, progress.phase
            self._log(f"{self._screen.name(task.name)}: {_status(progress)}")

    def _finish(self, slot: int, name: str, words: str, failed: bool = False, *, stays: bool = False) -> None:
        self._tasks.pop(slot, None)
        self._under_way.pop(name, None)
        self._done += 1
        self._failed += failed
        if self._inline:
            return
        if self._live is None:
            self._log(f"[{self._done}/{self._total}] {self._screen.name(name)}: {words}")
        elif failed:
            self._latest_failure = name, words
        elif stays:
            from rich.text import Text

            self._end_line()
            self._print(Text(self._fitted(name, words)))
        else:
            self._latest = name, words

    def _write(self, text: str) -> None:
        """Pass on what the user's code printed, above the live lines."""
        if self._live is None:
            self._held = (self._held + text).rpartition("\n")[2][-1:]
            self._send(text)
            return
        from rich.text import Text

        lines, newline, self._held = (self._held + text).rpartition("\n")
        if newline:
            self._print(
                Text("\n").join(
                    Text.from_ansi(line.rstrip("\r")) for line in self._encodable(lines).split("\n")
                )
            )
        if len(self._held) > _LONGEST_HELD_TEXT:
            self._end_line()

    def _fitted(self, name: str, status: str) -> str:
        """One line. A long name loses its middle, since its end changes fastest."""
        from rich.cells import cell_len, set_cell_size

        name, status = self._screen.name(name), self._screen.words(status)
        room = max(self._console.width // 3, self._console.width - cell_len(status) - 2)
        if cell_len(name) > room:
            half = (room - 3) // 2
            name = f"{set_cell_size(name, half)}...{set_cell_size(name[::-1], half)[::-1]}"
        return f"{name}: {status}"

    def _log(self, line: str) -> None:
        self._shown_at = self._clock()
        self._end_line()
        self._send(self._screen.words(line) + "\n")

    def _end_line(self) -> None:
        if self._held:
            self._write("\n")

    def _encodable(self, text: str) -> str:
        return text.encode(self._screen.encoding, "backslashreplace").decode(self._screen.encoding)

    # A terminal or a pipe that has gone away must not end the run.
    def _send(self, text: str) -> None:
        with suppress(OSError):
            self._console.file.write(self._encodable(text))
            self._console.file.flush()

    def _print(self, text: "Text") -> None:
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


def _words(outcome: Outcome) -> str:
    from adaptbench.reports.terminal.describe import interval

    if not isinstance(outcome, Measured):
        return f"{'failed' if isinstance(outcome, Failed) else 'skipped'}: {cause(outcome)}"
    body = outcome.body
    figure = f"{format_time(outcome.time_secs)} {interval(ResultView(body))}" + " (host)" * (
        body["device"] == "cpu"
    )
    return ", ".join([figure, *(f"warning {warning['code']}" for warning in body["warnings"])])
