"""What checking and restoring cost, and whether they give the right figures."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import quantiles
from time import perf_counter

import numpy as np

import adaptbench as ab
from benchmarks.fresh import ROOT, Row, run_command

SUITES = {
    "unchecked": ROOT / "benchmarks" / "decisions" / "bench_cases.py",
    "checked": Path(__file__).with_name("bench_checked.py"),
}


def runs(count: int) -> Iterator[Row]:
    """The 26 cases with and without checks, in turns. A first run of each fills the caches on disk."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for path in (*SUITES.values(), ROOT / "benchmarks" / "kernels.cu"):
            shutil.copy(path, folder)
        run_command("run", SUITES["checked"].name, "--repeat", "1", folder=folder, codes=(0, 1))
        for _ in range(count):
            for kind, path in SUITES.items():
                wall_secs = run_command("run", path.name, folder=folder, codes=(0, 1))
                run = ab.load(folder / "results.json")
                yield from ({"error": f"{entry['name']}: {entry['error']}"} for entry in run.failures)
                secs = {result.meta["case"]: result.seconds for result in run}
                checked = sum(result.record["checked"] for result in run)
                rounds = sum(result.record["repeats"]["rounds"] for result in run)
                yield {
                    "kind": kind,
                    "wall_secs": wall_secs,
                    "secs": secs,
                    "checked": checked,
                    "rounds": rounds,
                }


def do_bench() -> Iterator[Row]:
    """Its wall time on a kernel that allocates and on one that fills a buffer. Any checkout can run this.

    It is the lower quartile, since a virtual machine's slow spells add a third, and can last half the calls.
    """
    import torch

    x, y = torch.rand(2, 1 << 22, device="cuda")
    for name, fn in {"allocating": x.neg, "into a buffer": lambda: torch.neg(x, out=y)}.items():
        walls = []
        for _ in range(101):
            began = perf_counter()
            ab.do_bench(fn)
            walls.append(perf_counter() - began)
        yield {"name": name, "wall_secs": quantiles(walls)[0]}


def leftovers(device: str) -> Iterator[Row]:
    """A sort in place by default, with a reset of the user's, and on its own leftovers."""
    made = np.random.default_rng(0).random(200_000)
    x = made.copy()
    sort, reset = lambda: x.sort(kind="stable"), lambda: np.copyto(x, made)
    if device == "gpu":
        from adaptbench import cuda

        start, keys = cuda.to_device(made[:4096].astype("float32")), cuda.empty(4096)
        source = Path(__file__).with_name("sorting.cu")
        sort = cuda.compile(source, "odd_even_sort").bind(keys, keys.size, grid=1, block=1024)
        reset = cuda.compile(source, "copy_keys").bind(start, keys, grid=4, block=1024)
    for way, keywords in {"default": {}, "reset=": {"reset": reset}, "leftovers": {"restore": False}}.items():
        reset()
        yield {"way": way, "secs": ab.measure(sort, device=device, noise_timeout_secs=2, **keywords).seconds}
