"""A script that times its calls by another tool's timer. It runs in a process of its own, as in Python."""

import re
from contextlib import suppress
from pathlib import Path

_SIGNS = re.compile(r"do_bench|bench_gpu_time|perf_report|cupyx\.profiler|__main__")
_OURS = re.compile(r"adaptbench|@[\w.]*bench|import \*")  # Benchmarks may come by way of another file.


def is_script(file: Path) -> bool:
    """By its text, since to import it could run it."""
    with suppress(OSError):
        text = file.read_text("latin-1") if file.suffix == ".py" else ""
        return bool(_SIGNS.search(text)) and not _OURS.search(text)
    return False
