"""Whether a script keeps its table and gets our figures sooner, and a patched autotuner picks well."""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import adaptbench as ab
from benchmarks import output
from benchmarks.fresh import ADAPTBENCH, Job, environment, run_command, run_jobs
from benchmarks.output import Target

SECTIONS = ("report", "autotuner")
HERE = Path(__file__).parent
Found = tuple[Any, list[Target]]


def _timed(command: list[str], folder: str) -> tuple[float, str]:
    """Its wall time, and its table without the figures."""
    began = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=environment(), capture_output=True, text=True, timeout=120)
    if done.returncode:
        raise RuntimeError(done.stderr[-600:])
    return time.perf_counter() - began, re.sub(r" +", " ", re.sub(r"\b0\.\d+", "#", done.stdout))


def _report(args: Any) -> Found:
    script = str(HERE / "report_script.py")
    with tempfile.TemporaryDirectory() as folder:
        run_command("run", str(HERE / "native.py"), folder=Path(folder))  # which also compiles for the others
        native = ab.load(Path(folder, "results.json"))
        _timed([sys.executable, "-c", "import matplotlib.pyplot, pandas"], folder)  # Both meet warm caches.
        own_secs, own_table = _timed([sys.executable, script], folder)
        secs, table = _timed([*ADAPTBENCH, "script", script], folder)
        ours = ab.load(Path(folder, "results.json"))
    pairs = {result.name: (result.ci95, ours[result.name].ci95) for result in native}
    meet = sum(one[0] <= other[1] and other[0] <= one[1] for one, other in pairs.values())
    return {"secs": secs, "own_secs": own_secs, "intervals": pairs}, [
        output.at_least(f"the same table of {len(ours)} points", int(table == own_table), 1, 1),
        output.at_most(
            "its wall time over its own",
            secs / own_secs,
            0.7,
            "{:.2f}",
            f"({secs:.1f} s against {own_secs:.1f} s)",
        ),
        output.at_least("intervals that meet a native benchmark's", meet, len(pairs), 0.95),
    ]


def _autotuner(args: Any) -> Found:
    (rows,) = run_jobs(
        [Job("benchmarks.scripts.autotuning:picks", {"patched": args.trials, "unpatched": args.own_trials})],
        600,
    )
    for error in (row["error"] for row in rows if "error" in row):
        raise RuntimeError(error)
    patched, own = ([row["loss"] <= 0.01 for row in rows if row["patched"] == side] for side in (True, False))
    name = f"picks within 1% of the best (unpatched: {sum(own)} of {len(own)})"
    return rows, [output.at_least(name, sum(patched), len(patched), 0.95)]


def main() -> int:
    parser = output.parser("scripts", __doc__)
    parser.add_argument("--only", type=output.some_of(SECTIONS), help="the sections")
    parser.add_argument(
        "--trials", type=output.positive, default=10, help="of the patched autotuner, on each size"
    )
    parser.add_argument("--own-trials", type=output.positive, default=5, help="of the unpatched one")
    args = parser.parse_args()
    return output.run_sections(
        args.only or SECTIONS, lambda name: globals()[f"_{name}"](args), args.out / "scripts.json"
    )


if __name__ == "__main__":
    sys.exit(main())
