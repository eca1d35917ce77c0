"""Does memory stay bounded while a very quick host call with reset= is measured for long?"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

from benchmarks import output
from benchmarks.scale.cost import HEADINGS, cost_of

SHORT_SECS, LONG_SECS = 10, 30
MOST_GROWTH = 1.25  # The samples that are held swing between half of their bound and all of it.

_BENCHMARK = """
import adaptbench as ab

@ab.benchmark(device="cpu")
def quick(state):
    state.run(lambda: None, reset=lambda: None)
"""


def measure(args: argparse.Namespace) -> tuple[dict[str, Any], list[output.Target]]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "bench_quick.py").write_text(_BENCHMARK)
        costs = {
            secs: cost_of(["run", ".", "--repeat", "1", "--min-secs", str(secs)], Path(folder))
            for secs in (SHORT_SECS, LONG_SECS)
        }
    output.print_table([["--min-secs", *HEADINGS], *([str(secs), *c.cells()] for secs, c in costs.items())])
    growth = costs[LONG_SECS].megabytes / costs[SHORT_SECS].megabytes
    return {str(secs): cost._asdict() for secs, cost in costs.items()}, [
        output.at_most(f"memory after {LONG_SECS} s over {SHORT_SECS} s", growth, MOST_GROWTH, "{:.2f}×")
    ]
