"""Driving several workers at once, each from a thread."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import TypeVar

T = TypeVar("T")

_WAKE_SECS = 0.1  # A signal may land on any thread, and is handled only once the main one wakes.


def side_by_side(works: Sequence[Callable[[], T]], stop: threading.Event) -> list[T]:
    """An error or an interrupt sets `stop`, which ends the workers' waits, and is raised once all have."""
    if len(works) == 1:
        return [works[0]()]
    with ThreadPoolExecutor(len(works)) as threads:
        try:
            futures = [threads.submit(work) for work in works]
            running = set(futures)
            while running:
                done, running = wait(running, _WAKE_SECS, FIRST_EXCEPTION)
                for future in done:
                    future.result()
        except BaseException:
            stop.set()
            raise
    return [future.result() for future in futures]
