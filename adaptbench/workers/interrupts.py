"""Ctrl-C, SIGTERM and SIGHUP as one exception, which waits while results are being written."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# `timeout` and `uv run` deliver one signal twice. A later one comes from a person who has waited.
_ECHO_SECS = 2.0


class Interrupted(KeyboardInterrupt):
    """The run was told to stop, as opposed to a KeyboardInterrupt that a benchmark raised by itself."""


class Interrupts:
    """While entered, once or more, a signal raises Interrupted in the main thread."""

    def __init__(self) -> None:
        self._first_at: float | None = None
        self._deferring = 0
        self._pending = False
        self._earlier: list[dict[signal.Signals, Any]] = []

    @property
    def happened(self) -> bool:
        return self._first_at is not None

    def __enter__(self) -> "Interrupts":
        numbers = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
            numbers.append(signal.SIGHUP)
        self._earlier.append({n: signal.signal(n, self._handle) for n in numbers if _in_main_thread()})
        return self

    def __exit__(self, *error: object) -> None:
        for number, handler in self._earlier.pop().items():
            signal.signal(number, handler or signal.SIG_DFL)

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """Hold a first signal back until the block has ended."""
        if not _in_main_thread():
            yield
            return
        self._deferring += 1
        try:
            yield
        finally:
            self._deferring -= 1
        if self._pending and not self._deferring:
            self._pending = False
            raise Interrupted

    def _handle(self, number: int, frame: object) -> None:
        if self._first_at is None:
            self._first_at = time.monotonic()
            if self._deferring:
                self._pending = True
                return
        elif time.monotonic() - self._first_at < _ECHO_SECS:
            return
        raise Interrupted


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
