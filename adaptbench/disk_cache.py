"""Keeps what is slow to make between processes. A cache that cannot be read or written is only slower."""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

_DIGEST_BYTES = 32


def folder() -> Path:
    if chosen := os.environ.get("ADAPTBENCH_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "adaptbench")


def _path(kind: str, key: object) -> Path:
    return folder() / kind / hashlib.sha256(repr(key).encode()).hexdigest()


def read(kind: str, key: object) -> bytes | None:
    try:
        stored = _path(kind, key).read_bytes()
    except OSError:
        return None
    digest, value = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
    return value if hashlib.sha256(value).digest() == digest else None


def write(kind: str, key: object, value: bytes) -> None:
    path = _path(kind, key)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            whole = Path(scratch, "whole")
            whole.write_bytes(hashlib.sha256(value).digest() + value)
            whole.replace(path)
