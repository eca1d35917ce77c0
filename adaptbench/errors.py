"""The errors that adaptbench raises on purpose. Each message names the cause and what to do."""

import os
import re
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

# In an error, as Python and the frameworks word it.
OUT_OF_MEMORY = re.compile(r"MemoryError|out.?of.?memory|RESOURCE_EXHAUSTED|ALLOC_FAILED", re.IGNORECASE)


class AdaptbenchError(Exception):
    """The base of adaptbench's own errors."""


class UsageError(AdaptbenchError, ValueError):
    """Bad usage or input: a setting, a benchmark's declaration, a file. The command line exits 2."""


class NoGpuError(AdaptbenchError, RuntimeError):
    """A GPU, or a library that it needs, is missing. The command line exits 2."""


class MeasurementError(AdaptbenchError, RuntimeError):
    """No true figure could be taken. It fails one specialization, and the command line exits 1."""


class BandError(MeasurementError):
    """The temperature band that the user set cannot be reached, or there is no sensor to hold it by."""


class CompileError(UsageError):
    """CUDA C++ did not compile. The message holds the compiler's log."""


def is_out_of_memory(error: BaseException) -> bool:
    return OUT_OF_MEMORY.search(f"{type(error).__name__}: {error}") is not None


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Return ' Did you mean X?' for the nearest known name, or '' if none is near."""
    near = get_close_matches(name, list(known), n=1)
    return f" Did you mean {near[0]}?" if near else ""


def not_unicode(error: UnicodeDecodeError) -> str:
    """The end of the sentence 'FILE is ...', with the text by which a user can find the place."""
    before = error.object[: error.start].decode(error.encoding, "replace").rpartition("\n")[2].lstrip()
    return (
        f"not Unicode text: the byte 0x{error.object[error.start]:02X} after {before[-30:]!r} is not valid "
        f"{error.encoding.upper()}. Save it as UTF-8"
    )


class WrongAnswer(MeasurementError):
    """check= or reference= did not pass."""


def require_empty(folder: Path) -> None:
    """One that is not there yet will do."""
    if os.path.lexists(folder) and not (os.path.isdir(folder) and not any(folder.iterdir())):
        raise UsageError(f"{folder} is no empty folder. Name a new one, so that nothing is overwritten.")
