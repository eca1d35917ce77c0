"""What a schedule on a node has in place of the run's `Recorder`."""

import re
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from adaptbench.engine.progress import Listener, Progress
from adaptbench.experiment.cluster.bundle import Bundle
from adaptbench.experiment.cluster.messages import Message
from adaptbench.workers.messages import Attempt, Item

_PROGRESS_SECS = 0.5  # A quick round sends none, so Dask is at rest while it is timed.
# A batch system ends a job by signalling all its processes, and ours may go first.
_SIGNALLED = re.compile(r"The worker process was killed by SIG(TERM|KILL|INT|HUP)")
_SIGNAL_SECS = 1.0


class RemoteRecorder:
    """One slot's. Each call becomes a message, with the node's own folder taken out of paths."""

    def __init__(self, send: Callable[..., None], root: str, bundle: Bundle) -> None:
        self._send, self._root, self._bundle = send, root, bundle
        self._under_way: list[Message] = []  # The latest goes with the next message.

    def __getattr__(self, method: str) -> Callable[..., None]:
        return partial(self._call, method)

    def start(self, slot: int, item: Item, suffix: str) -> Listener:
        """The scheduler has this before the benchmark runs, so it is known what a lost node was doing."""
        self._call("start", slot, item, suffix)
        next_at = time.monotonic() + _PROGRESS_SECS

        def listen(progress: Progress) -> None:
            nonlocal next_at
            if time.monotonic() >= next_at:
                self._call("progress", slot, progress)
                next_at = time.monotonic() + _PROGRESS_SECS

        return listen

    def under_way(self, slot: int, shares: list[float]) -> None:
        self._under_way = [("under_way", slot, shares)]

    def finish(self, slot: int, item: Item, attempt: Attempt) -> None:
        if _SIGNALLED.search(attempt.error or ""):
            time.sleep(_SIGNAL_SECS)  # If the node is going too, this is no failure and is never sent.
        error, stack = (text and text.replace(self._root, "") for text in (attempt.error, attempt.traceback))
        attempt = self._bundle.as_at_home(attempt, self._root)
        self._call("finish", slot, item, replace(attempt, error=error, traceback=stack))

    def _call(self, *message: object) -> None:
        earlier, self._under_way = self._under_way, []
        self._send(*earlier, message)
