"""Which is right about a call of several kernels, CUPTI or our events? The kernels stamp %globaltimer.

Stamps miss the start of a call's first kernel and the end of its last. That edge is taken from CUPTI, on a
single kernel. So the truth is the stamps' span while nothing traces, plus the edge.
"""

from collections.abc import Callable, Iterator
from itertools import cycle
from statistics import fmean

import cupy
import numpy as np
import torch

import adaptbench as ab
from benchmarks.costs.rows import micros, row
from benchmarks.fresh import Row
from benchmarks.launching import bind
from benchmarks.output import Target
from benchmarks.peers.reference import Reference
from benchmarks.peers.spans import midmean
from benchmarks.peers.workloads import Call

CYCLES, SLOTS, REPEATS = 4000, 256, 3
# The kernels in a call, and whether a memset follows the first, as one comes before a sum's kernel.
CASES = {
    "1 kernel": (1, False),
    "2 kernels": (2, False),
    "2 kernels, a memset between": (2, True),
    "5 kernels": (5, False),
    "20 kernels": (20, False),
}


class StampedCall:
    """Each call stamps a slot of its own, so that the timer's 32 ns steps average out."""

    def __init__(self, kernels: int, memset: bool) -> None:
        self._stamps = torch.zeros(SLOTS, kernels, 2, dtype=torch.int64, device="cuda")
        scratch = torch.zeros(256, device="cuda")
        # The call holds only addresses, or do_bench would put the stamps back as an input that it changes.
        addresses = [[np.uint64(pair.data_ptr()) for pair in slot] for slot in self._stamps]
        calls = [[bind("stamped_spin", address, CYCLES) for address in slot] for slot in addresses]
        for steps in calls if memset else ():
            steps.insert(1, lambda: cupy.cuda.runtime.memsetAsync(scratch.data_ptr(), 0, scratch.nbytes, 0))
        turns = cycle(calls)

        def call() -> None:
            for step in next(turns):
                step()

        self._call = call

    def under(self, timer: Callable[[Call], float]) -> tuple[float, float]:
        """The timer's reading, and the stamps' span in the same launches."""
        readings, spans = [], []
        for _ in range(REPEATS):
            self._stamps.zero_()
            readings.append(timer(self._call))
            stamps = self._stamps.cpu()
            spans.append(midmean([ns for ns in (stamps[:, -1, 1] - stamps[:, 0, 0]).tolist() if ns]) * 1e-9)
        return fmean(readings), fmean(spans)


def check_timers() -> Iterator[Row]:
    calls = {name: StampedCall(*case) for name, case in CASES.items()}
    # do_bench makes no extra passes, whose launches would leave stamps too.
    events = {
        name: call.under(lambda fn: ab.do_bench(fn, return_mode="median") * 1e-3)
        for name, call in calls.items()
    }
    reference = Reference()  # only now, since it traces from here on
    traced = {name: call.under(lambda fn: reference.measure(fn)["secs"]) for name, call in calls.items()}
    edge = traced["1 kernel"][0] - traced["1 kernel"][1]
    errors: dict[str, list[float]] = {"events": [], "CUPTI": []}
    for name in CASES:
        (ours, untraced), (cupti, stretched) = events[name], traced[name]
        truth = untraced + edge
        figures = {
            "stamps": untraced,
            "under CUPTI": stretched,
            "truth": truth,
            "events": ours,
            "CUPTI": cupti,
        }
        line = {"µs": name} | {heading: micros(secs) for heading, secs in figures.items()}
        for timer, found in errors.items():
            line[f"error of {timer}"] = f"{(figures[timer] - truth) * 1e6:+.2f}"
            found += [abs(figures[timer] / truth - 1)] if name != "1 kernel" else []
        yield row(line)
    ours, cupti = fmean(errors["events"]), fmean(errors["CUPTI"])
    nearer = f"{ours:.1%}: {'events are' if ours <= cupti else 'CUPTI is'} nearer"
    yield row(
        Target("events' mean error on several kernels", nearer, f"≤ {cupti:.1%} (CUPTI's)", ours <= cupti)
    )
