"""What a diff says while it works: a line for each decision, and below them how far it is."""

import sys
import threading
import time

from rich.cells import set_cell_size

from adaptbench.notes import relay
from adaptbench.reports.terminal import console
from adaptbench.runner.diff.case import Case
from adaptbench.text import plain
from adaptbench.units import format_duration

# No thread redraws the line, since it would run beside the measurement.
_TERMINAL_EVERY_SECS, _LOG_EVERY_SECS = 0.2, 10.0


class DiffProgress:
    def __init__(self) -> None:
        self._console = console(stderr=True)
        self._live = sys.stderr.isatty() and self._console.is_interactive
        self._lock = threading.Lock()  # The two sides print from a thread each.
        self._drawn = self._muted = False
        self._total = self._done = 0
        self._began = self._shown_at = time.monotonic()

    def begin(self, total: int) -> None:
        self._total = total
        self._began = self._shown_at = time.monotonic()

    def mute_users(self) -> None:
        """Later rounds would print the same again, hundreds of times."""
        self._muted = True

    def write(self, text: str) -> None:
        """What the user's code or build printed."""
        if not self._muted:
            self._send(text)

    def say(self, line: str) -> None:
        self._send(f"{plain(line)}\n")

    def measuring(self, pass_number: int, name: str) -> None:
        now = time.monotonic()
        if now - self._shown_at < (_TERMINAL_EVERY_SECS if self._live else _LOG_EVERY_SECS):
            return
        self._shown_at = now
        elapsed = format_duration(now - self._began)
        line = f"Pass {pass_number}, {self._done:,} of {self._total:,} done, {elapsed}"
        if self._live:
            self._send(set_cell_size(f"{line}: {plain(name)}", self._console.width - 1))
            self._drawn = True
        else:
            self.say(f"{line}.")

    def finish(self, case: Case) -> None:
        self._done += 1
        self.say(f"[{self._done}/{self._total}] {case.name}: {_outcome(case)}")

    def clear(self) -> None:
        self._send("")

    def _send(self, text: str) -> None:
        with self._lock:
            relay("\r\x1b[K" * self._drawn + text)
            self._drawn = False


def _outcome(case: Case) -> str:
    for side, attempt in sorted(case.ended.items(), reverse=True):
        what, why = ("failed", attempt.error) if attempt.error else ("skipped", attempt.skip_reason)
        return f"{what} on the {side} side: {str(why).strip().splitlines()[0] if why else ''}"
    if not case.paired:
        return "added" if "new" in case.items else "removed"
    change = case.evidence.change()
    if change.verdict == "inconclusive":
        return "not comparable"
    return f"{change.verdict}, {change.ratio - 1:+.1%} after {case.evidence.passes} passes"
