"""`ab.tune`'s progress, on standard error. No thread draws it, since that would run beside the timing."""

import shutil
import sys
import time
from contextlib import suppress

from adaptbench.text import plain
from adaptbench.units import format_duration

_QUIET_SECS = 1.0  # A quicker search says nothing.
_TERMINAL_SECS, _LOG_SECS = 0.1, 10.0  # between lines


class StatusLine:
    def __init__(self, name: str, *, shown: bool) -> None:
        self._name, self._stream = plain(name), sys.stderr if shown else None
        self._began = time.monotonic()
        self._due_at, self._width = self._began + _QUIET_SECS, 0
        # A notebook's stream is no terminal, but it understands a carriage return.
        self._in_place = "ipykernel" in sys.modules
        with suppress(AttributeError, ValueError):
            self._in_place |= sys.stderr.isatty()

    def show(self, status: str) -> None:
        if (now := time.monotonic()) < self._due_at:
            return
        self._due_at = now + (_TERMINAL_SECS if self._in_place else _LOG_SECS)
        line = f"Tuning {self._name}: {status}, {format_duration(now - self._began)}"
        if self._in_place:
            line = line[: shutil.get_terminal_size().columns - 1].ljust(self._width)
            self._width = len(line)
        self._write(f"\r{line}" if self._in_place else f"{line}\n")

    def close(self) -> None:
        if self._width:
            self._write(f"\r{' ' * self._width}\r")

    def _write(self, text: str) -> None:
        with suppress(OSError, ValueError):
            if self._stream:
                self._stream.write(text)
                self._stream.flush()
