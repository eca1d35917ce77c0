"""Open a results file, ours or another tool's."""

import gc
import os
import warnings
from functools import partial
from pathlib import Path
from typing import Any, Literal

from adaptbench.errors import UsageError
from adaptbench.record.io.decode import Unreadable, read_utf8
from adaptbench.record.io.parse import compacted, is_utf8, parse, parse_leniently
from adaptbench.record.io.readers import gbench, native, nvbench, primbench
from adaptbench.record.io.seal import is_sealed
from adaptbench.record.model import RunRecord
from adaptbench.record.run import Run
from adaptbench.record.sources import mixed_code
from adaptbench.record.warning import ResultWarning

# Of each of our results: all of it; all but its samples; or that, and its JSON.
_Keep = Literal["all", "figures", "text"]
_FOREIGN = (primbench, nvbench, gbench)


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
    run = _open(os.fsdecode(path), "all")
    for warning in run.warnings:
        warnings.warn(warning.message, FileWarning, stacklevel=2)
    return run


def load_abridged(path: str, *, to_write: bool = False) -> Run:
    """As `load`, in far less memory: our results lack their samples and timelines.

    With `to_write`, `document.encode` still writes them whole.
    """
    return _open(path, "text" if to_write else "figures")


def holds_results(file: Path) -> bool:
    """Whether it is some tool's results file, sound or not. What `export` wrote can be made again."""
    try:
        value = _read_json(str(file), "figures")[0]
    except Unreadable as cause:
        return str(cause).startswith("it is too large")
    except MemoryError:
        return True
    if gbench.recognizes(value) and gbench.is_export(value):
        return False
    return any(reader.recognizes(value) for reader in (native, *_FOREIGN))


def _open(path: str, keep: _Keep) -> Run:
    label = "standard input" if path == "-" else path
    collecting = gc.isenabled()
    gc.disable()  # It would look through all that was read so far, again and again, and JSON has no cycles.
    try:
        return _load(path, label, keep)
    except Unreadable as unreadable:
        cause = str(unreadable)
    except MemoryError:
        cause = "memory ran out. Raise the limit on it, or use a machine with more"
    finally:
        if collecting:
            gc.enable()
    raise UsageError(f"Cannot read {label}: {cause}.")  # By now, what was read has been freed.


def _load(path: str, label: str, keep: _Keep) -> Run:
    value, guessed, sealed = _read_json(path, keep)
    guess = ResultWarning(
        "encoding", f"{label} is not UTF-8. It was read as Windows-1252, so check the names."
    )
    if not native.recognizes(value):
        return Run(_foreign(value), [guess] if guessed else [])
    native.check(value)
    found = native.integrity_warnings(value, label, sealed=sealed)
    if guessed and found:  # Where the checksum holds, the guess was right.
        found.append(guess)
    if not value["summary"]["complete"] and path != "-":
        from adaptbench.record.io.journal import recover

        if (recovered := recover(Path(path), value)) is not value:
            native.check(recovered)
            value = recovered
    return Run(value, found + mixed_code(value["context"], label))


def _read_json(path: str, keep: _Keep) -> tuple[Any, bool, bool]:
    """The file's value, whether its encoding had to be guessed, and whether its seal holds."""
    data = read_utf8(path)
    sealed = is_sealed(data)
    if sealed and keep == "figures" and (value := native.read_sealed(data)):
        return value, False, True
    if guessed := not is_utf8(data):
        data = data.decode("cp1252", "replace").encode()
    if (compact := compacted(data)) is None:
        return parse_leniently(data), guessed, sealed
    del data
    read_result = None if keep == "all" else partial(native.abridge, keep_text=keep == "text")
    return parse(compact, read_result), guessed, sealed


def _foreign(value: Any) -> RunRecord:
    for reader in _FOREIGN:
        if reader.recognizes(value):
            document: RunRecord = reader.read(value)
            return document
    seen = "an array"
    if isinstance(value, dict):
        seen = f"an object with the keys {', '.join(key[:30] for key in list(value)[:6])}" if value else "{}"
    raise Unreadable(
        f"it is not a results file of adaptbench, Primbench, NVBench or Google Benchmark, but {seen}"
    )
