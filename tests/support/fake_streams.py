"""A GPU's streams and the host's clock, in virtual time. Nothing here sleeps."""

import ctypes
import threading
from collections import Counter, deque
from dataclasses import dataclass, field

QUEUE_LIMIT = 1022


def word(address):
    return ctypes.c_uint64.from_address(address)


@dataclass(eq=False)
class Operation:
    name: str
    stream: object
    secs: object  # a number, or a function of the start that returns the end
    queued_at: float
    after: list = field(default_factory=list)
    start: float = None
    end: float = None


class Streams:
    """Operations wait until somebody needs their end. Then they run in order, as early as they could."""

    def __init__(self):
        self.host_secs = 0.0
        self.deepest_queue = 0
        self.finished = lambda operation: None
        self.lock = threading.RLock()
        self.barrier = None  # what every later operation waits for
        self.last = {}  # by stream
        self._pending = deque()
        self._depths = Counter()
        self._closed = set()
        self._released_at = {}

    def now(self):
        self.sleep(1e-9)
        return self.host_secs

    def sleep(self, secs):
        with self.lock:
            # A gate is released by a write to memory, which is first seen here.
            for flags, ticket in [gate for gate in self._closed if word(gate[0]).value >= gate[1]]:
                self._closed.remove((flags, ticket))
                self._released_at[flags, ticket] = self.host_secs
            self.host_secs += secs

    def add(self, name, stream, secs, after=()):
        with self.lock:
            before = [op for op in (self.last.get(stream), self.barrier, *after) if op]
            operation = self.last[stream] = Operation(name, stream, secs, self.host_secs, before)
            self._pending.append(operation)
            self._depths[stream] += 1
            self.deepest_queue = max(self.deepest_queue, self._depths[stream])
            while self._depths[stream] > QUEUE_LIMIT:
                self.wait(self._pending[0])
            return operation

    def wait(self, *operations):
        with self.lock:
            self.sleep(0)
            for operation in filter(None, operations):
                while operation.end is None:
                    self._run(self._pending.popleft())
                self.host_secs = max(self.host_secs, operation.end)

    def close_gate(self, flags, ticket):
        self._closed.add((flags, ticket))

    def gates_are_open(self):
        return all(word(flags).value >= ticket for flags, ticket in self._closed)

    def released_at(self, flags, ticket):
        """Infinite if the host is waiting for a gate that it has not released."""
        return self._released_at.pop((flags, ticket), float("inf")) if ticket else 0.0

    def _run(self, op):
        self._depths[op.stream] -= 1
        op.start = max([op.queued_at, *(before.end for before in op.after)])
        op.end = op.secs(op.start) if callable(op.secs) else op.start + op.secs
        op.after = []
        self.finished(op)
