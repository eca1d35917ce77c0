"""Does a run on a cluster scale, and does it change a figure? A real Dask cluster, all on 127.0.0.1.

Needs Linux and the extra cluster. Only the section gpu needs a GPU.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import adaptbench as ab
from benchmarks import output
from benchmarks.loopback_cluster import DaskCluster
from benchmarks.scale.cost import HERE
from benchmarks.scale.sweep import LARGE, SMALL

WORKERS, SLEEPERS, LEAST_SPEED_UP = 8, 320, 7
MOST_MS, MOST_GROWTH = 10, 1.2

Section = tuple[dict[str, Any], list[output.Target]]

_BENCHMARKS = """
import time
import adaptbench as ab

@ab.benchmark(device="cpu", axes={{"n": range({count})}}, min_secs=1, noise_tolerance_percent=1000)
def sleeping(state, n):
    state.run(lambda: time.sleep(0.02))

@ab.benchmark(device="cpu", axes={{"n": range({count})}}, noise_tolerance_percent=1000)
def trivial(state, n):
    state.run(lambda: n + 1)
"""
_VARIABLES = os.environ | {
    "PYTHONPATH": os.pathsep.join([str(HERE), os.environ.get("PYTHONPATH", str(HERE))])
}


class Finished(NamedTuple):
    run: ab.Run
    wall_secs: float  # of the whole command
    cpu_secs: float  # on a cluster, the submitter's alone


@contextmanager
def _cluster(workers: int) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder, DaskCluster(folder, _VARIABLES) as cluster:
        cluster.add_workers(*[{}] * workers)
        yield cluster.address


def _run(*words: str, count: int = 0) -> Finished:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
        Path(folder, "bench_host.py").write_text(_BENCHMARKS.format(count=count))
        command, began = (
            [sys.executable, "-m", "benchmarks.loopback_cluster", "run", *words],
            time.monotonic(),
        )
        process = subprocess.Popen(command, cwd=folder, env=_VARIABLES, stdout=subprocess.DEVNULL, stderr=log)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        wall_secs = time.monotonic() - began
        if process.returncode:
            log.seek(0)
            raise RuntimeError(f"run {' '.join(words)} failed: {log.read()[-300:]!r}")
        run = ab.load(Path(folder, "results.json"))
    if count and len(run) != count:
        raise RuntimeError(f"The run of {count:,} measured {len(run):,}.")
    return Finished(run, wall_secs, usage.ru_utime + usage.ru_stime)


def speed_up() -> Section:
    """Specializations that sleep for a second, so that a few cores can stand for many machines."""
    secs = {}
    for workers in (WORKERS, 1):
        with _cluster(workers) as address:
            secs[workers] = _run(".", "--filter", "sleeping", "--cluster", address, count=SLEEPERS).wall_secs
    output.print_table([["workers", "wall time"], *([str(n), f"{s:.1f} s"] for n, s in secs.items())])
    ratio = secs[1] / secs[WORKERS]
    name = f"{WORKERS} workers over 1, on {SLEEPERS} sleeping"
    return {"wall_secs": secs}, [
        output.Target(name, f"{ratio:.2f}×", f"≥ {LEAST_SPEED_UP}×", ratio >= LEAST_SPEED_UP)
    ]


def submitter() -> Section:
    """Its CPU time, start-up and table included, for specializations that take the usual rounds."""
    ms, rows = {}, [["specializations", "wall time", "the submitter's CPU time"]]
    with _cluster(2) as address:
        for count in (SMALL, LARGE):
            finished = _run(".", "--filter", "trivial", "--cluster", address, count=count)
            ms[count] = 1e3 * finished.cpu_secs / count
            rows.append([f"{count:,}", f"{finished.wall_secs:.1f} s", f"{finished.cpu_secs:.1f} s"])
    output.print_table(rows)
    return {"cpu_ms": ms}, [
        *(output.at_most(f"the submitter's time, each of {n:,}", ms[n], MOST_MS, "{:.1f} ms") for n in ms),
        output.at_most(f"that of {LARGE:,} over {SMALL:,}", ms[LARGE] / ms[SMALL], MOST_GROWTH, "{:.2f}×"),
    ]


def gpu() -> Section:
    """One worker on this machine's GPU, beside a run with no cluster."""
    words = [str(HERE / "benchmarks/examples/bench_cuda.py"), "--axis", "n=4096,262144,4194304"]
    local = _run(*words).run
    with _cluster(1) as address:
        remote = _run(*words, "--cluster", address, "--devices", "0").run
    figures, rows = {}, [["specialization", "local", "on the cluster", "difference"]]
    for here, there in zip(local, remote, strict=True):
        (low, high), (their_low, their_high) = here.ci95, there.ci95
        figures[here.name] = {
            "local_secs": [low, here.seconds, high],
            "cluster_secs": [their_low, there.seconds, their_high],
            "overlap": low <= their_high and their_low <= high,
        }
        cells = [f"{1e6 * r.seconds:.3f} ± {5e5 * (r.ci95[1] - r.ci95[0]):.3f} µs" for r in (here, there)]
        rows.append([here.name, *cells, f"{there.seconds / here.seconds - 1:+.1%}"])
    output.print_table(rows)
    overlaps = sum(figure["overlap"] for figure in figures.values())
    return figures, [output.at_least("intervals that overlap a local run's", overlaps, len(figures), 1)]


SECTIONS = {"speed-up": speed_up, "submitter": submitter, "gpu": gpu}


def measure(args: argparse.Namespace | None = None) -> Section:
    """The sections that need no GPU, as one section of `benchmarks.scaling`."""
    (first, its_targets), (second, more_targets) = speed_up(), submitter()
    return first | second, its_targets + more_targets


def main() -> int:
    parser = output.parser("cluster", __doc__)
    parser.add_argument(
        "--only", type=output.some_of(SECTIONS), default="speed-up,submitter", help="sections"
    )
    args = parser.parse_args()
    return output.run_sections(args.only, lambda name: SECTIONS[name](), args.out / "cluster.json")


if __name__ == "__main__":
    sys.exit(main())
