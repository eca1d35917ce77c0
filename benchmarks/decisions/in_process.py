"""The parts that call `ab.compare`."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import adaptbench as ab
from benchmarks.decisions.bench_cases import LIBRARY, OWN, SEVERAL_OPERATIONS, launchers, tensors
from benchmarks.fresh import Row, failure

WORK_PERCENTS = (1, 1.5, 2, 2.5, 3, 4, 5)


def calibrate() -> Iterator[Row]:
    """What more work does to each case's time: fixed costs dilute it, and tiles make it jump."""
    for case in [*OWN, *LIBRARY]:
        try:
            names = ["0", *map(str, WORK_PERCENTS)]
            calls = dict(zip(names, launchers(case, 0, *WORK_PERCENTS), strict=True))
            ranking = ab.compare(calls, threshold_percent=0.2, noise_timeout_secs=0.4)
            yield {
                "case": case,
                "secs": ranking.results["0"].seconds,
                "single": case not in SEVERAL_OPERATIONS,
                "time_percents": [(work, 100 * (ranking.ratios[str(work)] - 1)) for work in WORK_PERCENTS],
            }
        except Exception as error:
            yield {"case": case, **failure(error)}


def rank(trials: int) -> Iterator[Row]:
    """Each library call against itself with `inputs=`, and our long kernels against 1% more work."""
    ab.measure(*launchers("spin 25", 0))
    for _ in range(trials):
        for case, (fn, shapes) in LIBRARY.items():
            yield _ranked(case, 0, fn, fn, inputs=lambda shapes=shapes: tuple(tensors(shapes)))
        for case in (case for case, (_, us, _) in OWN.items() if us >= 25):
            yield _ranked(case, 1, *launchers(case, 0, 1))


def _ranked(case: str, work_percent: float, first: Any, second: Any, **keywords: Any) -> Row:
    start = time.perf_counter()
    try:
        ranking = ab.compare({"a": first, "b": partial(second)}, **keywords)
    except Exception as error:
        return {"case": case, **failure(error)}
    figures = {"verdict": ranking.verdicts["b"], "ratio": ranking.ratios["b"], "ci95": ranking.ci95["b"]}
    return {"case": case, "work_percent": work_percent, "wall_secs": time.perf_counter() - start, **figures}
