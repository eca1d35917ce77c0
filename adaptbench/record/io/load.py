"""Open a results file, ours or another tool's."""

import gc
from functools import partial
from typing import Any, Literal

from adaptbench.errors import UsageError
from adaptbench.record.io.decode import Unreadable, read_utf8
from adaptbench.record.io.parse import compacted, is_utf8, parse, parse_leniently
from adaptbench.record.io.readers import gbench, native, nvbench, primbench
from adaptbench.record.io.seal import is_sealed
from adaptbench.record.model import RunRecord
from adaptbench.record.run import RunView
from adaptbench.record.warning import ResultWarning

# Of each of our results: all of it; all but its samples, in far less memory; or that and its JSON, with which
# `document.encode` writes it whole.
Keep = Literal["all", "figures", "text"]
_FOREIGN = (primbench, nvbench, gbench)


def read_run(path: str, keep: Keep) -> RunView:
    """The file alone, without what its journal may add."""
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


def _load(path: str, label: str, keep: Keep) -> RunView:
    value, guessed, sealed = _read_json(path, keep)
    guess = ResultWarning(
        "encoding", f"{label} is not UTF-8. It was read as Windows-1252, so check the names."
    )
    if not native.recognizes(value):
        return RunView(_foreign(value), [guess] if guessed else [])
    native.check(value)
    found = native.integrity_warnings(value, label, sealed=sealed)
    if guessed and found:  # Where the checksum holds, the guess was right.
        found.append(guess)
    return RunView(value, found)


def _read_json(path: str, keep: Keep) -> tuple[Any, bool, bool]:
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
