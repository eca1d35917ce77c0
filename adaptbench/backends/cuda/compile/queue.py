"""Puts compilations off, so that many can run side by side while nothing is being timed.

A compiler that misses its cache on disk calls `defer`. While a queue collects, that abandons the user's call
and keeps the job. Once the queue has run, the same call finds its kernel in the cache.
"""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from adaptbench.backends.cuda.compile import forks, triton_hook

_collecting: ContextVar[tuple["CompileQueue", bool] | None] = ContextVar("collecting", default=None)


class Deferred(BaseException):
    """Ends a call that needs a compilation. It is no Exception, so that users' handlers let it through."""


class CompileQueue:
    def __init__(self) -> None:
        self._waiting: dict[Hashable, forks.Job] = {}
        self._ended: dict[Hashable, forks.Failure | None] = {}

    @contextmanager
    def collecting(self, *, may_defer: bool) -> Iterator[None]:
        """Within this, a job that has failed raises its error again at once."""
        token = _collecting.set((self, may_defer))
        try:
            with triton_hook.installed(defer):
                yield
        finally:
            _collecting.reset(token)

    def run(self, secs: float, limit_secs: float, tick: Callable[[int, int], None]) -> None:
        """Stop after `secs` if anything has compiled, and fail a job after `limit_secs`.

        `tick` hears often how many jobs have ended, of how many.
        """
        waiting, self._waiting = self._waiting, {}
        keys, ended = list(waiting), forks.run_all(list(waiting.values()), secs, limit_secs, tick)
        self._ended |= {keys[index]: failure for index, failure in ended.items()}


def defer(jobs: dict[Hashable, forks.Job]) -> None:
    """Each job fills a cache on disk, and makes no CUDA call. If this returns, compile here and now."""
    if (collecting := _collecting.get()) is None:
        return
    queue, may_defer = collecting
    for key in jobs:
        if failure := queue._ended.get(key):
            raise failure.error()
    if may_defer and (new := {key: job for key, job in jobs.items() if key not in queue._ended}):
        queue._waiting |= new
        raise Deferred
