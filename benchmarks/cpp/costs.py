"""What the header adds to a build, and how soon a file that is already built is measured."""

import subprocess
import time
from pathlib import Path

from adaptbench.cpp import gpus, nvcc
from benchmarks.fresh import run_command

START = Path(__file__).with_name("bench_start.cu")

_PLAIN = "__global__ void idle() {}\nvoid launch() { idle<<<1, 1>>>(); }\n"
_WITH_HEADER = """#include <adaptbench.hpp>
__global__ void idle() {}
void launch(adaptbench::State& state) { state.run([] { idle<<<1, 1>>>(); }); }
ADAPTBENCH(launch).axis("n", {1, 2});
"""


def header_secs(folder: Path, tries: int) -> float:
    """Against a file with no header at all, so the standard headers that ours includes count too."""
    compiler = nvcc.find()
    flags = [*compiler.flags([], gpus.capabilities()), f"-I{nvcc.INCLUDE_DIR}"]

    def build_secs(source: str) -> float:
        (folder / "one.cu").write_text(source)
        started = time.perf_counter()
        subprocess.run([compiler.path, *flags, "-c", "one.cu"], cwd=folder, check=True)
        return time.perf_counter() - started

    plain, with_header = zip(
        *((build_secs(_PLAIN), build_secs(_WITH_HEADER)) for _ in range(tries)), strict=True
    )
    return min(with_header) - min(plain)


def start_secs(folder: Path) -> float:
    """From the command to the first call of the benchmark's lambda."""
    (folder / "first_call").unlink(missing_ok=True)
    started = time.time()
    run_command("run", str(START), "--json-out", "start.json", folder=folder)
    return float((folder / "first_call").read_text().split()[0]) - started
