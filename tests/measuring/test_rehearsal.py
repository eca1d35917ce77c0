"""A rehearsal makes calls, and times none."""

import numpy as np

from adaptbench import cuda
from adaptbench.measuring.execute import execute
from adaptbench.settings import Settings


def calls_in_a_rehearsal(call, **given):
    calls, settings = [], Settings().with_given(**given)

    def benchmark(state):
        state.run(lambda: calls.append(call()))

    brief = {"round_settings": settings.brief(), "extras": False, "depth": "none"}
    assert execute(benchmark, name="it", device="gpu", settings=settings, is_rehearsal=True, **brief) is None
    return len(calls)


def test_it_has_the_launches_that_were_asked_for(fake_gpu):
    assert calls_in_a_rehearsal(lambda: fake_gpu.work(2e-5), launches=7, warmup_launches=3) == 10
    assert calls_in_a_rehearsal(lambda: fake_gpu.work(2e-5), min_launches=500) >= 500


def test_it_ends_before_a_leak_takes_all_the_memory(fake_gpu):
    assert 8 < calls_in_a_rehearsal(lambda: cuda.empty(200 << 20, np.uint8), min_launches=500) < 40
