"""The job of benchmarks.autotune that needs no GPU: a search of many host configurations."""

import resource
import time
from collections.abc import Iterator

import adaptbench as ab
from benchmarks.fresh import Row


def search(count: int) -> Iterator[Row]:
    """All are alike, which is the most work for a race: none can be dropped as a clear loser."""

    def tune(configurations: int) -> ab.Tuning:
        space = {"n": range(configurations)}
        return ab.tune(lambda n: lambda: sum(range(500)), space, device="cpu", progress=False)

    tune(10)
    before, start, cpu = _peak_bytes(), time.perf_counter(), time.process_time()
    rows = tune(count).rows()
    yield {
        "count": sum(row["seconds"] is not None for row in rows),
        "wall_secs": time.perf_counter() - start,
        "cpu_secs": time.process_time() - cpu,
        "added_bytes": _peak_bytes() - before,
        "final_rounds": sum(row["rounds"] for row in rows),
    }


def _peak_bytes() -> int:
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
