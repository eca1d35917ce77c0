"""What one adaptbench command costs."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parents[2]


class Cost(NamedTuple):
    wall_secs: float
    cpu_secs: float
    megabytes: float  # the peaks of the processes that were alive together

    def cells(self) -> list[str]:
        return [f"{self.wall_secs:.1f} s", f"{self.cpu_secs:.1f} s", f"{self.megabytes:.0f} MB"]


HEADINGS = ["wall time", "CPU time", "peak memory"]


def cost_of(words: Sequence[str], folder: Path, checkout: Path = HERE) -> Cost:
    command = [sys.executable, "-m", "adaptbench", *words]
    variables = os.environ | {"PYTHONPATH": str(checkout)}
    most_bytes, began, cpu_before = 0, time.monotonic(), _children_cpu_secs()
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, cwd=folder, env=variables, stdout=subprocess.DEVNULL, stderr=log) as run,
    ):
        while run.poll() is None:
            most_bytes = max(most_bytes, _peak_bytes(run.pid))
            time.sleep(0.02)
        if run.returncode:
            log.seek(0)
            raise RuntimeError(f"{' '.join(words)} exited with {run.returncode}: {log.read()[-300:]!r}")
    return Cost(time.monotonic() - began, _children_cpu_secs() - cpu_before, most_bytes / 1e6)


def _children_cpu_secs() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _peak_bytes(pid: int) -> int:
    """The sum of the highest resident sizes so far of a process and its descendants."""
    total = 0
    with suppress(OSError, IndexError):
        total = 1024 * int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(_peak_bytes(int(child)) for child in children.read_text().split())
    return total
