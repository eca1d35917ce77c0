"""The limits: a GEMM at the power cap, a slow kernel, our own memory, and how soon the commands end."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks import output
from benchmarks.fresh import ADAPTBENCH, Job, Row, environment, failure, run_jobs
from benchmarks.output import Target, at_most

REPEATS, SPECIALIZATIONS = 5, 300
MIB = 1 << 20

# In the order that they run: those that heat the card go last.
JOBS = {
    "memory": Job("benchmarks.jobs.limits:memory", {"specializations": SPECIALIZATIONS}),
    "slow": Job("benchmarks.jobs.limits:slow_kernel", {"kernel_secs": 0.2}),
    "burst": Job("benchmarks.jobs.limits:gemm", {"regime": "burst", "repeats": REPEATS}),
    "sustained": Job("benchmarks.jobs.limits:gemm", {"regime": "sustained", "repeats": REPEATS}),
}

_SWEEP = f"""
import adaptbench as ab
import torch

@ab.benchmark(axes={{"n": range({SPECIALIZATIONS})}})
def negate(state, n):
    state.run(torch.rand(4096, device="cuda").neg_)
    with open("free", "a") as file:
        print(torch.cuda.mem_get_info()[0], file=file)
"""


def _wall_secs(*words: str, folder: str) -> float:
    variables = environment(ADAPTBENCH_CACHE_DIR=str(Path(folder, "cache")))
    start = time.perf_counter()
    done = subprocess.run(
        [*ADAPTBENCH, *words], cwd=folder, env=variables, capture_output=True, text=True, timeout=60
    )
    if done.returncode:
        raise RuntimeError(f"Exit code {done.returncode}: {done.stderr[-300:]}")
    return time.perf_counter() - start


def time_help(folder: str) -> list[Row]:
    return [{"wall_secs": _wall_secs("--help", folder=folder)} for _ in range(REPEATS)]


def time_suite(folder: str) -> list[Row]:
    """The built-in suite, in an empty folder and with an empty cache."""
    wall_secs = _wall_secs("run", folder=folder)
    results = json.loads(Path(folder, "results.json").read_text())["specializations"]
    if {result["device"] for result in results} != {"gpu"}:
        raise RuntimeError("The built-in suite found no GPU.")
    return [{"wall_secs": wall_secs, "host_secs": {r["name"]: r["elapsed_secs"]["host"] for r in results}}]


def traced_sweep(folder: str) -> list[Row]:
    """The free device memory along a run that traces, and that needs no new worker for its rounds."""
    Path(folder, "bench_sweep.py").write_text(_SWEEP)
    _wall_secs("run", "bench_sweep.py", "--repeat", "1", folder=folder)
    return [{"free_bytes": int(line)} for line in Path(folder, "free").read_text().split()]


COMMANDS = {"help": time_help, "suite": time_suite, "traced": traced_sweep}


def targets(sections: dict[str, list[Row]]) -> list[Target]:
    def values(section: str, key: str) -> list[float]:
        rows = sections.get(section, [])
        return [] if any("error" in row for row in rows) else [row[key] for row in rows]

    def wall_secs(section: str) -> float | None:
        return median(walls) if (walls := values(section, "wall_secs")) else None

    def relative_range(section: str) -> float | None:
        return (max(times) - min(times)) / median(times) if (times := values(section, "secs")) else None

    own = [value / MIB for value in values("memory", "own_bytes")]
    allowed = 3 * values("memory", "l2_bytes")[0] / MIB if own else None
    # The first few specializations may still load kernels and grow the pool of events.
    growth = max(own[-10:]) - max(own[:10]) if own else None
    free = values("traced", "free_bytes")
    kept = (max(free) - min(free)) / MIB if free else None
    room = allowed - max(own) if allowed else None
    return [
        at_most(f"8192³ GEMM, range of {REPEATS}: burst", relative_range("burst"), 0.005, "{:.2%}"),
        at_most(f"8192³ GEMM, range of {REPEATS}: sustained", relative_range("sustained"), 0.02, "{:.2%}"),
        at_most("a 200 ms kernel, wall time", wall_secs("slow"), 3, "{:.2f} s"),
        at_most("our own device memory", max(own, default=None), allowed, "{:.0f} MiB", "(3 × the L2)"),
        at_most(f"its growth over {SPECIALIZATIONS} specializations", growth, 0, "{:.1f} MiB"),
        at_most("what tracing adds to that in a run", kept, room, "{:.0f} MiB", "(the rest of 3 × the L2)"),
        at_most("the built-in suite, empty cache", wall_secs("suite"), 10, "{:.2f} s"),
        at_most("--help", wall_secs("help"), 0.3, "{:.2f} s"),
    ]


def print_results(sections: dict[str, list[Row]]) -> None:
    table = [["", "warnings", "µs", "MHz", "batches", "retaken", "wall s"]]
    for name, rows in sections.items():
        for row in (row for row in rows if "secs" in row):
            telemetry = row["telemetry"]
            clock = output.shown((telemetry["sm_clock_mhz"] or {}).get("median"), "{:.0f}")
            codes = ", ".join(warning["code"] for warning in row["warnings"])
            counts = str(row["calls"]["batches"]), str(telemetry["retaken_batches"])
            table.append([name, codes, f"{row['secs'] * 1e6:.1f}", clock, *counts, f"{row['wall_secs']:.2f}"])
    if len(table) > 1:
        output.print_table(table, left=2)


def main() -> int:
    parser, names = output.parser("limits", __doc__), [*COMMANDS, *JOBS]
    parser.add_argument("--only", type=output.some_of(names), default=",".join(names), help="the sections")
    parser.add_argument("--timeout-secs", type=float, default=60, help="for one section")
    args = parser.parse_args()

    sections: dict[str, list[Row]] = {}

    def keep(name: str, rows: list[Row]) -> None:
        sections[name] = rows
        output.save(args.out / "limits.json", {"sections": sections}, targets(sections))

    for name in (name for name in COMMANDS if name in args.only):
        with tempfile.TemporaryDirectory() as folder:
            try:
                rows = COMMANDS[name](folder)
            except Exception as error:
                rows = [failure(error)]
        keep(name, rows)
    chosen = {name: job for name, job in JOBS.items() if name in args.only}
    for name, rows in zip(chosen, run_jobs(list(chosen.values()), args.timeout_secs), strict=True):
        keep(name, rows)

    print_results(sections)
    errors = [f"{name}: {row['error']}" for name, rows in sections.items() for row in rows if "error" in row]
    return output.conclude(targets(sections), errors)


if __name__ == "__main__":
    sys.exit(main())
