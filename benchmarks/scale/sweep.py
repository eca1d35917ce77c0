"""Does a run's cost grow linearly with its specializations?"""

import argparse
import shlex
import tempfile
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import adaptbench as ab
from benchmarks import output
from benchmarks.scale.cost import HEADINGS, HERE, Cost, cost_of

SMALL, LARGE = 1_000, 10_000
MOST_RATIO = 12
MOST_MEGABYTES = 500
FEW, MOST_OVER_BEFORE = 200, 1.5

# So loose a tolerance is met at once, so that the runner's own cost is as large a share as it can be.
_BENCHMARK = """
import adaptbench as ab

@ab.benchmark(device="cpu", axes={{"n": range({count})}}, noise_tolerance_percent=50)
def trivial(state, n):
    state.run(lambda: n + 1)
"""


def run_trivial(count: int, flags: Sequence[str], folder: Path, checkout: Path = HERE) -> Cost:
    """It leaves results.json in `folder`."""
    (folder / "bench_trivial.py").write_text(_BENCHMARK.format(count=count))
    return cost_of(["run", "bench_trivial.py", *flags], folder, checkout)


def beside_before(args: argparse.Namespace) -> tuple[dict[str, Any], list[output.Target]]:
    """A small sweep, in turns with the checkout of --before."""
    checkouts = {"ours": HERE} | ({"before": args.before} if args.before else {})
    secs: dict[str, list[float]] = {name: [] for name in checkouts}
    for _, name in product(range(args.times), checkouts):
        with tempfile.TemporaryDirectory() as folder:
            secs[name].append(run_trivial(FEW, [], Path(folder), checkouts[name]).wall_secs)
    limit = MOST_OVER_BEFORE * min(secs["before"]) if args.before else None
    why = f"({MOST_OVER_BEFORE} × the other checkout's)"
    return secs, [output.at_most(f"time of {FEW}", min(secs["ours"]), limit, "{:.1f} s", why)]


def measure(args: argparse.Namespace) -> tuple[dict[str, Any], list[output.Target]]:
    costs, rows = {}, [["specializations", *HEADINGS, "results.json"]]
    for count in (SMALL, LARGE):
        with tempfile.TemporaryDirectory() as folder:
            costs[count] = run_trivial(count, shlex.split(args.run_flags), Path(folder))
            results = Path(folder, "results.json")
            if len(ab.load(results)) != count:
                raise RuntimeError(f"The run of {count:,} did not measure them all.")
            rows.append([f"{count:,}", *costs[count].cells(), f"{results.stat().st_size / 1e6:.0f} MB"])
    output.print_table(rows)
    ratio = costs[LARGE].wall_secs / costs[SMALL].wall_secs
    return {str(count): cost._asdict() for count, cost in costs.items()}, [
        output.at_most(f"time of {LARGE:,} over {SMALL:,}", ratio, MOST_RATIO, "{:.1f}×"),
        output.at_most(f"memory of {LARGE:,}", costs[LARGE].megabytes, MOST_MEGABYTES, "{:.0f} MB"),
    ]
