"""Reaching the scheduler. Dask's own configuration applies, TLS included."""

import json
import logging
import re
import socket
import threading
import time
import warnings
from asyncio import CancelledError
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from distributed import Client

from adaptbench.errors import UsageError
from adaptbench.parsers import is_address

# With a host and a port, or Dask would start a cluster of its own, or look for an outside route.
_ADDRESS = re.compile(r"((tcp|tls|ucxx?|wss?)://)?([\w.-]+|\[[\w:.%]+\]):(?P<port>[0-9]{1,5})")
_LEAST_CONNECT_SECS = 4.0
_PROBE_SECS = 1.0
_CLOSE_SECS = 2.0
_POLL_SECS = 0.1
DASKS_ERRORS = (Exception, CancelledError)  # A lost connection shows in many ways.


def address_of(target: str, wait_secs: float) -> str:
    """`target` is an address, or a scheduler file, which a scheduler that is starting has yet to write."""
    if _is_usable(target):
        return target
    if is_address(target):
        raise UsageError(f"--cluster {target} is no scheduler's address. One looks like tcp://node1:8786.")
    deadline = time.monotonic() + wait_secs
    while True:
        try:
            address = json.loads(Path(target).read_bytes())["address"]
            if _is_usable(address):
                return str(address)
            cause = f"{address!r} is no scheduler's address"
        except OSError as error:
            cause = str(error.strerror)
        except (ValueError, LookupError, TypeError, RecursionError):
            cause = "it holds no address"
        if time.monotonic() >= deadline:
            raise UsageError(
                f"--cluster takes an address, such as tcp://node1:8786, or a scheduler file. "
                f"Cannot use {target} as one: {cause}."
            )
        time.sleep(_POLL_SECS)


def _is_usable(address: str) -> bool:
    """A larger port would wrap round to another."""
    return (match := _ADDRESS.fullmatch(address)) is not None and 0 < int(match["port"]) < 1 << 16


class _Client(Client):  # type: ignore[misc]
    def __del__(self) -> None:
        """Dask's would close one that never connected, wait for that in vain, and print a traceback."""


@contextmanager
def connected(address: str, wait_secs: float) -> Iterator[Any]:
    logging.disable()  # Dask logs as tracebacks what we put into words. No users' code runs in this process.
    warnings.filterwarnings("ignore", module=r"distributed\.")
    secs = max(wait_secs, _LEAST_CONNECT_SECS)
    outcome: Future[Any] = Future()

    def connect() -> None:
        try:
            outcome.set_result(_Client(address, timeout=secs, set_as_default=False))
        except DASKS_ERRORS as error:
            outcome.set_exception(error)

    # Dask's timeout does not cover the greeting, which a port that is no scheduler's may never give.
    threading.Thread(target=connect, daemon=True).start()
    try:
        client = outcome.result(secs)
    except DASKS_ERRORS as error:
        raise UsageError(f"Cannot reach a Dask scheduler at {address}: {_cause(error, address)}") from None
    try:
        yield client
    finally:
        with suppress(*DASKS_ERRORS):
            client.close(timeout=_CLOSE_SECS)


def _cause(error: BaseException, address: str) -> str:
    """Dask says only that it timed out, so a plain connection tells whether anything is there."""
    host, _, port = address.rpartition("/")[2].rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _PROBE_SECS).close()
    except ConnectionRefusedError:
        return "nothing listens there. If it is still starting, raise --cluster-wait-secs."
    except (OSError, UnicodeError) as unreachable:
        return (
            f"{getattr(unreachable, 'strerror', None) or unreachable}. Check the address, and any firewall."
        )
    while earlier := error.__cause__:
        error = earlier
    is_stranger = isinstance(error, TimeoutError) or "identity()" in str(error)  # the second from a worker
    cause = "it does not answer as one" if is_stranger else str(error).rstrip(".")
    return f"{cause}. Check the port, tcp:// or tls://, and Dask's settings under distributed.comm.tls."
