"""A file as people save it, to UTF-8: gzip, byte order marks, UTF-16 and UTF-32, pipes."""

import codecs
import gzip
import io
import json
import os
import stat
import sys
import zlib
from collections.abc import Iterator
from itertools import chain
from typing import IO

from adaptbench.errors import not_unicode

MAX_BYTES = 1 << 30

_CHUNK_BYTES = 1 << 20
_GZIP = b"\x1f\x8b"
_OTHER_FILES = {
    b"PK\x03\x04": "a zip archive. Unpack it first",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it first",
    b"\xfd7zXZ": "compressed with xz. Unpack it first",
    b"BZh": "compressed with bzip2. Unpack it first",
    _GZIP: "compressed twice. Unpack it first",
    b"version https://git-lfs": "a Git LFS pointer. Fetch the file with git lfs pull",
    b"index,name,": "CSV, which holds too little. Give the run's JSON file",
    b"<": "HTML or XML. Give the run's JSON file",
}


class Unreadable(Exception):
    """Why a file cannot be read, as the end of the sentence 'Cannot read PATH: ...'."""


class NotUnicode(Unreadable):
    """It starts as JSON does, and may be sound but for its encoding."""


def read_utf8(path: str) -> bytes:
    """The text of a file that starts as JSON does. `-` is standard input."""
    try:
        if path == "-":
            return _read(sys.stdin.buffer)
        with open(path, "rb") as stream:
            status = os.fstat(stream.fileno())
            if stat.S_ISREG(status.st_mode) and status.st_size > MAX_BYTES:
                raise _too_large()
            return _read(stream)
    except EOFError:
        raise Unreadable("it is truncated: the gzip data ends early") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise Unreadable(f"its gzip data is damaged ({error})") from None
    except FileNotFoundError:
        raise Unreadable("there is no such file") from None
    except IsADirectoryError:
        raise Unreadable("it is a folder") from None
    except (OSError, ValueError) as error:
        raise Unreadable(getattr(error, "strerror", None) or str(error)) from None


def _read(stream: IO[bytes]) -> bytes:
    chunks = _chunks(stream)
    head = next(chunks, b"")
    if head.startswith(_GZIP):
        packed = _joined(chain([head], chunks))
        # A first pass keeps nothing, so that a small file cannot fill the memory before it is refused.
        for _ in _chunks(gzip.GzipFile(fileobj=io.BytesIO(packed))):
            pass
        chunks = _chunks(gzip.GzipFile(fileobj=io.BytesIO(packed)))
        head = next(chunks, b"")
    encoding = json.detect_encoding(head)
    _check_start(head, head.decode(encoding, "replace"))
    return _joined(_as_utf8(chain([head], chunks), encoding))


def _as_utf8(chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    """A chunk at a time, since one wide character makes a string take four bytes for each.

    A character cut in half at the end is left off, and the parser then names the truncation.
    """
    decode = codecs.getincrementaldecoder(encoding)().decode
    try:
        yield decode(next(chunks)).lstrip("\ufeff").encode()  # Converting a file can add a second mark.
        yield from (decode(chunk).encode() for chunk in chunks)
    except UnicodeDecodeError as error:
        raise NotUnicode(f"it is {not_unicode(error)}") from None


def _joined(chunks: Iterator[bytes]) -> bytes:
    """It grows in place, where a join would hold everything twice."""
    whole = io.BytesIO()
    whole.writelines(chunks)
    return whole.getvalue()


def _chunks(stream: IO[bytes] | gzip.GzipFile) -> Iterator[bytes]:
    total = 0
    while chunk := stream.read(_CHUNK_BYTES):
        total += len(chunk)
        if total > MAX_BYTES:
            raise _too_large()
        yield chunk


def _check_start(head: bytes, text: str) -> None:
    text = text.lstrip("\ufeff \t\r\n")
    if text.startswith(("{", "[")):
        return
    if not text:
        raise Unreadable("it is empty" if len(head) < _CHUNK_BYTES else "its first MiB is blank")
    if head[257:262] == b"ustar":
        raise Unreadable("it is a tar archive. Unpack it first")
    for start, what in _OTHER_FILES.items():
        if head.startswith(start) or text[:40].encode().startswith(start):
            raise Unreadable(f"it is not JSON but {what}")
    cause = f"it is not a JSON results file: it starts with {text[:40].splitlines()[0]!r}"
    raise Unreadable(cause + (". Remove the text around the JSON" if "\n{" in text else ""))


def _too_large() -> Unreadable:
    return Unreadable(f"it is too large: unpacked, it is past the limit of {MAX_BYTES >> 20:,} MiB")
