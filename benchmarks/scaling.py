"""Does a run's cost grow linearly? Times 1,000 and 10,000 trivial host specializations. Needs Linux, no GPU.

python -m benchmarks.scaling [flags for adaptbench run]
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

SMALL, LARGE = 1_000, 10_000
MOST_RATIO = 12
MOST_MEGABYTES = 500

# The stopping rule is made to end at once, so that the runner's own cost is as large a share as it can be.
BENCHMARK = """
import adaptbench as ab

@ab.benchmark(device="cpu", axes={{"n": range({count})}}, noise_tolerance_percent=1000)
def trivial(state, n):
    state.run(lambda: n + 1)
"""


def peak_bytes(pid: int) -> dict[int, int]:
    """The highest resident size so far of a process and of each of its descendants."""
    peaks = {}
    with suppress(OSError, IndexError):
        peaks[pid] = 1024 * int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                peaks |= peak_bytes(int(child))
    return peaks


def measure(count: int) -> tuple[float, float, float]:
    """Wall seconds, the peak MB of the processes that were alive together, and the results' MB."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "bench_trivial.py").write_text(BENCHMARK.format(count=count))
        command = [sys.executable, "-m", "adaptbench", "run", ".", *sys.argv[1:]]
        most_bytes = 0
        began = time.monotonic()
        with subprocess.Popen(
            command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as run:
            while run.poll() is None:
                most_bytes = max(most_bytes, sum(peak_bytes(run.pid).values()))
                time.sleep(0.05)
        secs = time.monotonic() - began
        if run.returncode:
            sys.exit(f"The run of {count:,} exited with status {run.returncode}.")
        data = Path(folder, "results.json").read_bytes()
    if len(json.loads(data)["specializations"]) != count:
        sys.exit(f"The run of {count:,} did not measure them all.")
    return secs, most_bytes / 1e6, len(data) / 1e6


def main() -> int:
    print("specializations  wall time  peak memory  results.json")
    figures = {}
    for count in (SMALL, LARGE):
        secs, megabytes, file_megabytes = figures[count] = measure(count)
        print(f"{count:15,}  {secs:7.1f} s  {megabytes:8.0f} MB  {file_megabytes:9.0f} MB", flush=True)
    ratio, megabytes = figures[LARGE][0] / figures[SMALL][0], figures[LARGE][1]
    print(f"{ratio:.1f} times as long (at most {MOST_RATIO}), in {megabytes:.0f} MB (under {MOST_MEGABYTES})")
    return 0 if ratio <= MOST_RATIO and megabytes < MOST_MEGABYTES else 1


if __name__ == "__main__":
    sys.exit(main())
