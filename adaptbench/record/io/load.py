"""Open a results file, ours or another tool's."""

import os
import warnings
from pathlib import Path
from typing import Any

from adaptbench.errors import UsageError
from adaptbench.record.io.decode import Unreadable, read_utf8
from adaptbench.record.io.parse import is_utf8, parse
from adaptbench.record.io.readers import gbench, native, nvbench, primbench
from adaptbench.record.model import RunRecord
from adaptbench.record.run import Run
from adaptbench.record.warning import ResultWarning


class FileWarning(UserWarning):
    """A results file was opened, but may not hold what was measured."""


# The commands print `Run.warnings` in their own way.
warnings.filterwarnings("ignore", category=FileWarning, module=r"adaptbench\.")


def load(path: str | os.PathLike[str]) -> Run:
    """Read the JSON of adaptbench, Primbench, NVBench or Google Benchmark. `-` is standard input.

    Raises UsageError with the cause if it cannot be read. A file whose values were changed after the run
    opens with a Python warning, which is also in `Run.warnings`.
    """
    if not isinstance(path, str | bytes | os.PathLike):
        raise UsageError(f"load takes the path of a results file, not {type(path).__name__}.")
    path = os.fsdecode(path)
    label = "standard input" if path == "-" else path
    try:
        run = _load(path, label)
    except Unreadable as cause:
        raise UsageError(f"Cannot read {label}: {cause}.") from None
    except MemoryError:
        raise UsageError(f"Cannot read {label}: it is too large for the free memory.") from None
    for warning in run.warnings:
        warnings.warn(warning.message, FileWarning, stacklevel=2)
    return run


def _load(path: str, label: str) -> Run:
    value, guessed = _read_json(path)
    guess = ResultWarning(
        "encoding", f"{label} is not UTF-8. It was read as Windows-1252, so check the names."
    )
    if not native.recognizes(value):
        return Run(_foreign(value), [guess] if guessed else [])
    native.check(value)
    found = native.integrity_warnings(value, label)
    if guessed and found:  # Where the checksum holds, the guess was right.
        found.append(guess)
    if not value["summary"]["complete"] and path != "-":
        from adaptbench.record.io.journal import recover

        if (recovered := recover(Path(path), value)) is not value:
            native.check(recovered)
            value = recovered
    return Run(value, found)


def _read_json(path: str) -> tuple[Any, bool]:
    """The file's value, and whether its encoding had to be guessed."""
    data = read_utf8(path)
    if is_utf8(data):
        return parse(data), False
    return parse(data.decode("cp1252", "replace").encode()), True


def _foreign(value: Any) -> RunRecord:
    for reader in (primbench, nvbench, gbench):
        if reader.recognizes(value):
            document: RunRecord = reader.read(value)
            return document
    seen = "an array"
    if isinstance(value, dict):
        seen = f"an object with the keys {', '.join(key[:30] for key in list(value)[:6])}" if value else "{}"
    raise Unreadable(
        f"it is not a results file of adaptbench, Primbench, NVBench or Google Benchmark, but {seen}"
    )
