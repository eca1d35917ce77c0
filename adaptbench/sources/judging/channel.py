"""What the referee and the contestant say to each other during one round."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from time import monotonic
from typing import Any, Literal

import msgspec
from msgspec import Struct

from adaptbench.cpp import heartbeat

Side = Literal["referee", "contestant"]

_BEAT_SECS = 0.2  # Each wakes the supervisor.
_MOST_BYTES = 1 << 16  # A pipe holds this much, so that no message waits for a reader that has died.


class Enter(Struct, tag=True):
    """The calls that follow are on this workload."""

    workload: int


class Call(Struct, tag=True):
    seed: int  # for a model that draws random numbers
    is_timed: bool
    may_refuse: bool  # the values, by an exception. It then returns no outputs.


class LookAgain(Struct, tag=True):
    """Hand the same outputs over once more, a little later."""


class Done(Struct, tag=True):
    pass


class Described(Struct, frozen=True):
    """One output. All that is no plain tensor has only its kind."""

    kind: str
    shape: tuple[int, ...] = ()
    dtype: str = ""
    device: str = ""


class Returned(Struct):
    """The outputs are in the shared memory, if they are as the reference's."""

    outputs: list[Described]
    is_last: bool  # of the timed calls


Order = Enter | Call | LookAgain | Done


class Gone(BaseException):
    """The other side has ended its round. It is no Exception, so that no trial takes it for a refusal."""


class Channel:
    def __init__(self, folder: Path, side: Side) -> None:
        """Neither pipe waits for the other side to open it."""
        reading = os.open(folder / side, os.O_RDONLY | os.O_NONBLOCK)
        os.set_blocking(reading, True)
        self._in = Connection(reading, writable=False)
        self._out = Connection(os.open(folder / _other(side), os.O_RDWR))
        self._decode = msgspec.json.Decoder(Returned if side == "referee" else Order).decode
        self._beat_at = 0.0

    def send(self, message: Order | Returned) -> None:
        self._out.send_bytes(msgspec.json.encode(message))
        if (now := monotonic()) > self._beat_at:  # so that the time limit is one call's
            self._beat_at = now + _BEAT_SECS
            heartbeat.beat()

    def receive(self) -> Any:
        try:
            return self._decode(self._in.recv_bytes(_MOST_BYTES))
        except (EOFError, OSError, msgspec.DecodeError):
            raise Gone from None

    def close(self) -> None:
        self._in.close()
        self._out.close()


@contextmanager
def pipes(folder: Path) -> Iterator[dict[Side, ExitStack]]:
    """New ones, for the supervisor. It closes a side's stack once that has ended, which tells the other."""
    with ExitStack() as referee, ExitStack() as contestant:
        stacks: dict[Side, ExitStack] = {"referee": referee, "contestant": contestant}
        for side, stack in stacks.items():
            (pipe := folder / _other(side)).unlink(missing_ok=True)
            os.mkfifo(pipe, 0o600)
            stack.callback(os.close, os.open(pipe, os.O_RDWR))
        yield stacks


def _other(side: Side) -> Side:
    return "contestant" if side == "referee" else "referee"
