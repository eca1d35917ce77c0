"""What a file is, at far less cost than opening it as a run."""

import gzip
import re
import zlib
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Raw, Struct

from adaptbench.record.io.decode import Unreadable, read_utf8

_HEAD_BYTES = 1 << 20  # Our mark comes early, but for a run's long command or a report's styles.
_RUN = re.compile(rb'"adaptbench"\s*:\s*\{.*?"format_version"', re.DOTALL)
_REPORT = b"<code>adaptbench show</code>"  # in every release's page


class _Part(Struct):
    run_id: str


class _Provenance(_Part):
    merged_from: list[_Part] = []


class _General(Struct):
    date: str


class _Settings(Struct):
    dry: bool = False


class _Context(Struct):
    adaptbench: _Provenance
    general: _General
    settings: _Settings


class _Summary(Struct):
    complete: bool


class Outline(Struct):
    """One of our runs, with its entries unread and without what its journal may add."""

    context: _Context
    specializations: list[Raw]
    failures: list[Raw]
    summary: _Summary


def outline_of(file: Path) -> Outline | None:
    """None for anything but a run of ours that can be read."""
    if _RUN.search(_head(file)):
        with suppress(Unreadable, msgspec.DecodeError, ValueError, RecursionError, MemoryError):
            return msgspec.json.decode(read_utf8(str(file)), type=Outline)
    return None


def is_ours(file: Path) -> bool:
    """Whether it began as a run or a report of ours, however damaged it is now."""
    head = _head(file)
    return bool(_RUN.search(head)) or _REPORT in head


def _head(file: Path) -> bytes:
    """Without its zero bytes, ASCII reads the same in UTF-16 and UTF-32."""
    for opened in (gzip.open, open):
        with suppress(OSError, EOFError, zlib.error), opened(file, "rb") as contents:
            return contents.read(_HEAD_BYTES).replace(b"\0", b"")
    return b""
