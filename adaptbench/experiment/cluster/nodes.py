"""The submitter's hold on the cluster: a node on each Dask worker, and one stream of all their messages."""

import queue
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from distributed import KilledWorker

from adaptbench.errors import UsageError
from adaptbench.experiment.cluster.connection import DASKS_ERRORS
from adaptbench.experiment.cluster.mailbox import ANSWER_SECS, Mailbox
from adaptbench.experiment.cluster.messages import Hello, Message, Order, release

_LOOK_SECS = 0.5
_GATHER_SECS = 0.1
_LAST_ANSWER_SECS = 5.0  # Whoever has pressed Ctrl-C will not wait out a silent scheduler.
# The scheduler unpickles a task, and need not have adaptbench. So the task names our code in a string.
_TASK = "__import__('pkgutil').resolve_name('adaptbench.experiment.cluster.node:serve')({!r}, {!r}, {})"


@dataclass(eq=False)
class Node:
    number: int
    address: str
    task: Any
    orders: Mailbox
    hello: Hello | None = None
    has_begun: bool = False
    is_ending: bool = False

    def __str__(self) -> str:
        return f"{self.address} on {self.hello.host}" if self.hello else self.address


class Nodes:
    """To the nodes' own messages it adds ("ended", cause), whose cause is None if the node was lost."""

    def __init__(self, client: Any, address: str, order: Order) -> None:
        self.live: dict[int, Node] = {}
        self._client, self._address, self._order = client, address, order
        self._run, self._release = f"adaptbench-{uuid.uuid4().hex}", release()
        self._inbox: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        self._taken: set[str] = set()  # the addresses that have a node, or have refused one
        self._count = 0
        self._next_look, self._answer_secs = 0.0, ANSWER_SECS
        self._stopping = self._is_lost = False
        with self._talking():
            self._news, self._wants = (Mailbox(client, f"{self._run}-{name}") for name in ("news", "wants"))
        self._news.listen(self._inbox.put, lambda: self._inbox.put(None), _GATHER_SECS)
        self._wants.listen(self._inbox.put, lambda: self._inbox.put(None))

    def receive(self) -> tuple[Node, Message] | None:
        """The next message, or None each time that it has looked for new and lost workers."""
        while (wait_secs := self._next_look - time.monotonic()) > 0:
            try:
                message = self._inbox.get(timeout=wait_secs)
            except queue.Empty:
                break
            if message is None:
                raise self._lost()
            if (node := self.live.get(message[0])) is None:
                continue
            if message[1] == "began":
                if not node.has_begun:
                    node.has_begun = True
                    continue
                message = (node.number, "ended", None)  # Another worker has come at the same address.
            if message[1] == "ended":
                self._remove(node, may_return=message[2] is None)
            return node, message[1:]
        with self._talking():
            self._look()
        self._next_look = time.monotonic() + (_GATHER_SECS if self._stopping else _LOOK_SECS)
        return None

    def send(self, node: Node, *order: object) -> None:
        with self._talking():
            node.orders.send(order, wait_secs=self._answer_secs)

    def stop(self) -> None:
        """Each node records the rounds that it has, ends its processes, and ends."""
        self._stopping, self._next_look, self._answer_secs = True, 0.0, _LAST_ANSWER_SECS
        for node in list(self.live.values()):
            self.send(node, "stop")
            if not node.has_begun:  # Its worker may be busy for long.
                self._remove(node, may_return=False)

    def close(self) -> None:
        for mailbox in (self._news, self._wants, *(node.orders for node in self.live.values())):
            mailbox.close()

    def _look(self) -> None:
        workers = self._client.nthreads(callback_timeout=self._answer_secs)
        self._taken &= workers.keys() | {node.address for node in self.live.values()}
        for node in self.live.values():
            if not node.is_ending and (node.address not in workers or node.task.done()):
                node.is_ending = True
                # By way of the queue, so that it comes after all that the node has sent.
                self._news.send((node.number, "ended", _refusal(node.task)), wait_secs=self._answer_secs)
        for address in sorted(workers.keys() - self._taken) if not self._stopping else ():
            self._add(address)

    def _add(self, address: str) -> None:
        self._count += 1
        name = f"{self._run}-{self._count}"
        code = _TASK.format(self._release, self._run, self._count)
        task = self._client.submit(eval, code, key=name, workers=[address], pure=False)
        self.live[self._count] = node = Node(self._count, address, task, Mailbox(self._client, name))
        self._taken.add(address)
        node.orders.send(("order", self._order))

    def _remove(self, node: Node, may_return: bool) -> None:
        del self.live[node.number]
        node.orders.close()
        with suppress(*DASKS_ERRORS):
            node.task.release()
        if may_return:
            self._taken.discard(node.address)

    @contextmanager
    def _talking(self) -> Iterator[None]:
        if self._is_lost:
            raise self._lost()
        try:
            yield
        except DASKS_ERRORS:
            raise self._lost() from None

    def _lost(self) -> UsageError:
        self._is_lost = True
        return UsageError(f"The connection to the Dask scheduler at {self._address} was lost.")


def _refusal(task: Any) -> str | None:
    """Why a worker will not serve. None if it was lost, or had nothing against the run."""
    try:
        return task.result(timeout=_LOOK_SECS) if task.status in ("finished", "error") else None
    except ModuleNotFoundError as error:
        if error.name == "adaptbench":
            return "It has no adaptbench. Install it in the Python that runs the Dask worker."
        if (error.name or "").startswith("adaptbench."):
            return "Its adaptbench is too old to run on a cluster. Install the same as on this machine."
        return f"{error}. Install adaptbench with its dependencies in the Python that runs the Dask worker."
    except DASKS_ERRORS as error:
        is_loss = isinstance(error, KilledWorker | TimeoutError) or task.status != "error"
        return None if is_loss else f"{type(error).__name__}: {error}"
