"""Open a results file, ours or another tool's."""

import gc
from functools import partial
from typing import Any, Literal

from adaptbench.errors import UsageError
from adaptbench.record.io.decode import Unreadable, read_utf8
from adaptbench.record.io.parse import compacted, parse, parse_leniently
from adaptbench.record.io.readers import gbench, native, nvbench, primbench
from adaptbench.record.model import RunRecord
from adaptbench.record.run import RunView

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
    value = _read_json(path, keep)
    return native.read(value, label) if native.recognizes(value) else RunView(_foreign(value))


def _read_json(path: str, keep: Keep) -> Any:
    data = read_utf8(path)
    if (compact := compacted(data)) is None:
        return parse_leniently(data)
    del data
    return parse(compact, None if keep == "all" else partial(native.abridge, keep_text=keep == "text"))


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
