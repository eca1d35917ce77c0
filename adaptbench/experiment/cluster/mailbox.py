"""Messages through one of Dask's queues."""

import pickle
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from distributed import Queue

from adaptbench.experiment.cluster.messages import Message

ANSWER_SECS = 60.0  # A scheduler that is silent for this long is taken to be lost.
_LAST_WORD_SECS = 1.0
_END = b""


class Mailbox:
    """Any number of processes may open it by its name and send. One listens."""

    def __init__(self, client: Any, name: str) -> None:
        self._queue = Queue(name, client)
        self._listening = False

    def send(self, message: Message, wait_secs: float = ANSWER_SECS) -> None:
        """When this returns, the scheduler has it."""
        self._queue.put(pickle.dumps(message), callback_timeout=wait_secs)

    def listen(
        self, deliver: Callable[[Message], None], broken: Callable[[], None], every_secs: float = 0.0
    ) -> None:
        """Deliver from another thread. With `every_secs`, messages are left to gather, which is cheaper."""

        def fetch() -> None:
            try:
                while True:
                    gathered = self._queue.get(batch=True) if every_secs else []
                    for letter in gathered or [self._queue.get()]:
                        if letter == _END:
                            return
                        deliver(pickle.loads(letter))
                    time.sleep(every_secs)
            except BaseException:  # Dask's errors for a lost connection include CancelledError.
                broken()

        self._listening = True
        threading.Thread(target=fetch, daemon=True).start()

    def close(self) -> None:
        with suppress(Exception):
            if self._listening and self._queue.client.status == "running":
                self._queue.put(_END, callback_timeout=_LAST_WORD_SECS)
            self._queue.close()
