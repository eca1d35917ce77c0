"""The loop's events on a node, on their way to the submitter."""

import re
import time
from collections.abc import Callable

from msgspec.structs import replace

from adaptbench.engine.progress import Progress
from adaptbench.experiment.cluster.bundle import Bundle
from adaptbench.experiment.cluster.messages import Message
from adaptbench.experiment.events import Event, Finished, RoundEnded, Started
from adaptbench.workers.jobs import Failed

_PROGRESS_SECS = 0.5  # A quick round sends none, so Dask is at rest while it is timed.
# A batch system ends a job by signalling all its processes, and ours may go first.
_SIGNALLED = re.compile(r"The worker process was killed by SIG(TERM|KILL|INT|HUP)")
_SIGNAL_SECS = 1.0


class Forwarder:
    """One slot's. The node's own folder is taken out of paths."""

    def __init__(self, send: Callable[[Message], None], slot: int, root: str, bundle: Bundle) -> None:
        self._send, self._slot, self._root, self._bundle = send, slot, root, bundle
        self._progress_due = 0.0

    def __call__(self, event: Event) -> None:
        """The scheduler has each before the loop goes on, so a lost node's rounds and last case are known."""
        if isinstance(event, Progress) and time.monotonic() < self._progress_due:
            return
        if isinstance(event, Started | Progress):
            self._progress_due = time.monotonic() + _PROGRESS_SECS
        if isinstance(event, RoundEnded | Finished):
            event = self._as_at_home(event)
        self._send(("event", self._slot, event))

    def _as_at_home(self, event: RoundEnded | Finished) -> Event:
        outcome = replace(
            event.outcome, code=event.outcome.code and self._bundle.as_at_home(event.outcome.code, self._root)
        )
        if isinstance(outcome, Failed):
            if _SIGNALLED.search(outcome.error):
                time.sleep(_SIGNAL_SECS)  # If the node is going too, this is no failure and is never sent.
            error, stack = (
                text and text.replace(self._root, "") for text in (outcome.error, outcome.traceback)
            )
            outcome = replace(outcome, error=error, traceback=stack)
        return replace(event, outcome=outcome)
