"""Tells a worker that a build or a judging goes on, so that its time limit need not count it."""

import os
import threading
from collections.abc import Callable

_listeners: dict[int, Callable[[], None]] = {}  # by process, since the user's code may fork


def listen(listener: Callable[[], None]) -> None:
    _listeners[os.getpid()] = listener


def beat() -> None:
    # A thread of the user's would write into the middle of the worker's own messages.
    if os.getpid() in _listeners and threading.current_thread() is threading.main_thread():
        _listeners[os.getpid()]()
