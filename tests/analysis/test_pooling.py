import random

import pytest

from adaptbench.analysis.pooling import pool_repeats, pool_rounds
from adaptbench.analysis.spread import spread_of
from tests.support import records
from tests.support.scripted import US, measured


def test_the_pool_is_one_valid_entry_at_the_median_of_medians():
    drift = [{"code": "drift", "message": "It moved."}]
    bodies = [
        records.specialization(seconds=30e-6, items=10, warnings=drift, telemetry={"retaken_batches": 2}),
        records.specialization(seconds=20e-6, items=10, noise_timeout=True, timeline={"power_watts": None}),
        records.specialization(seconds=21e-6, items=10, warnings=drift, method={"gated": False}),
    ]
    pooled = pool_repeats(bodies)
    records.validate(records.document(pooled))
    times = pooled["time_secs"]
    assert times["median"] == 21e-6 and pooled["items_per_second"] == pytest.approx(10 / 21e-6)
    assert times["ci95"][0] < 20e-6 and times["ci95"][1] > 30e-6
    assert (pooled["repeats"]["processes"], pooled["repeats"]["medians_secs"]) == (3, [30e-6, 20e-6, 21e-6])
    assert pooled["warnings"] == [{"code": "drift", "message": "It moved. Seen in 2 of 3 processes."}]
    assert pooled["noise_timeout"] and not pooled["method"]["gated"]
    assert pooled["telemetry"]["retaken_batches"] == 2
    timeline = pooled["timeline"]
    assert (
        len(pooled["raw_samples_secs"]) == sum(timeline["samples"]) == pooled["calls"]["kernel_calls"] == 120
    )
    assert timeline["at_secs"] == sorted(timeline["at_secs"]) and len(timeline["power_watts"]) == 30


@pytest.mark.parametrize("processes", [2, 5, 12])
def test_the_interval_holds_the_truth(processes):
    rng = random.Random(processes)
    held = 0
    for _ in range(200):
        spread = rng.choice([1e-6, 0.05])
        bodies = [
            records.specialization(seconds=rng.gauss(1, spread), noise=rng.uniform(0, 0.01), samples=4)
            for _ in range(processes)
        ]
        pooled = pool_repeats(bodies)
        times = pooled["time_secs"]
        assert times["min"] <= times["q1"] <= times["median"] <= times["q3"] <= times["max"]
        held += times["ci95"][0] <= 1 <= times["ci95"][1]
    assert held >= 190


@pytest.mark.parametrize(("within", "between"), [(0.01, 0), (0.003, 0.015), (0.01, 0.01)])
@pytest.mark.parametrize("processes", ["aabbccdd", "abbcc"])
def test_rounds_that_share_a_process_do_not_count_as_independent(within, between, processes):
    rng, held = random.Random(1), 0
    for _ in range(500):
        levels = {process: rng.gauss(1, between) for process in sorted(set(processes))}
        spread = spread_of([measured(rng.gauss(levels[p], within)).body for p in processes], processes)
        held += abs(spread.secs - 1) <= spread.margin
    assert held >= 475


def test_the_gap_between_kernels_is_taken_out_of_the_processes_spread_and_counted_once():
    def spread(gaps, kernels=8):
        calls = [{"gap_secs": gap * US, "kernels_per_call": kernels} for gap in gaps]
        bodies = [measured((50 + 7 * gap) * US, calls=own).body for gap, own in zip(gaps, calls, strict=True)]
        return spread_of(bodies, range(len(gaps)))

    unlike, alike = spread([1.4, 1.6, 1.4, 1.6]), spread([1.6] * 4)

    assert unlike.secs == pytest.approx(60.5 * US)
    assert unlike.margin < 0.8 * spread([1.4, 1.6, 1.4, 1.6], kernels=1).margin
    assert alike.margin > 0.7 * US  # Four processes can get one gap by chance.


def test_many_rounds_do_not_swell_the_record():
    pooled = pool_rounds([records.specialization()] * 300, [number % 5 for number in range(300)])

    records.validate(records.document(pooled))
    assert pooled["repeats"]["rounds"] == 300 and pooled["calls"]["kernel_calls"] == 12_000
    assert 0 < len(pooled["raw_samples_secs"]) == sum(pooled["timeline"]["samples"]) <= 2000


def test_later_rounds_leave_the_firsts_extra_figures_and_are_outvoted_when_disturbed():
    drift, leak = ([{"code": code, "message": "So."}] for code in ("drift", "growing_memory"))
    bodies = [
        records.specialization(seconds=25e-6, loop_secs=30e-6, first_call_secs=2.0, warnings=leak),
        records.specialization(seconds=20e-6, loop_secs=None, first_call_secs=1e-4, warnings=drift),
        records.specialization(seconds=19e-6, loop_secs=None, first_call_secs=1e-4),
    ]

    pooled = pool_rounds(bodies, ["a", "a", "b"])

    records.validate(records.document(pooled))
    assert (pooled["loop_secs"], pooled["first_call_secs"]) == (30e-6, 2.0)
    assert pooled["repeats"]["round_medians_secs"] == [[25e-6, 20e-6], [19e-6]]
    assert pooled["warnings"] == [{"code": "growing_memory", "message": "So. Seen in 1 of 3 rounds."}]


def test_the_noise_holds_the_scatter_of_the_rounds():
    bodies = [records.specialization(seconds=us * US, noise=0.009) for us in (101, 121, 110, 113)]

    assert pool_rounds(bodies, "abcd")["noise_percent"] == pytest.approx(7.5, abs=0.1)


def test_one_noisy_round_is_outvoted_but_a_whole_measurement_is_not():
    bodies = [records.specialization() | {"noise_percent": noise} for noise in (100, 1, 2)]

    assert pool_rounds(bodies, "aab")["noise_percent"] == pytest.approx(2)
    assert pool_repeats(bodies)["noise_percent"] == 100


def test_host_rounds_on_a_slowed_core_do_not_count():
    bodies = [
        records.specialization(seconds=ms * 1e-3, device="cpu", calls={"reference_secs": pace * US})
        for ms, pace in ((1, 40), (1.7, 68), (1.02, 42), (1.69, 67), (1.01, 41))
    ]

    pooled = pool_rounds(bodies, "aabbc")

    assert pooled["time_secs"]["median"] == pytest.approx(1.01e-3)
    assert (pooled["calls"]["reference_secs"], pooled["repeats"]["rounds"]) == (41 * US, 3)
