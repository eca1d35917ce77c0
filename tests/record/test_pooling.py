import random
import statistics
from itertools import chain

import pytest

from adaptbench.analysis.pooling import pool
from adaptbench.analysis.rounds import median_error
from adaptbench.analysis.student import quantile
from tests.support import records


def test_the_pool_is_one_valid_entry_at_the_median_of_medians():
    drift = [{"code": "drift", "message": "It moved."}]
    bodies = [
        records.specialization(seconds=30e-6, items=10, warnings=drift, telemetry={"retaken_batches": 2}),
        records.specialization(seconds=20e-6, items=10, noise_timeout=True, timeline={"power_watts": None}),
        records.specialization(seconds=21e-6, items=10, warnings=drift, method={"gated": False}),
    ]
    pooled = pool(bodies)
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
        pooled = pool(bodies)
        times = pooled["time_secs"]
        assert times["min"] <= times["q1"] <= times["median"] <= times["q3"] <= times["max"]
        held += times["ci95"][0] <= 1 <= times["ci95"][1]
    assert held >= 190


@pytest.mark.parametrize(("within", "between"), [(0.01, 0), (0.003, 0.015), (0.01, 0.01)])
@pytest.mark.parametrize("shape", [(2, 2, 2, 2), (1, 2, 2)])
def test_rounds_that_share_a_process_do_not_count_as_independent(within, between, shape):
    rng, held = random.Random(1), 0
    for _ in range(1000):
        levels = [(rng.gauss(1, between), rounds) for rounds in shape]
        by_process = [[rng.gauss(level, within) for _ in range(rounds)] for level, rounds in levels]
        error, dof = median_error(by_process)
        held += abs(statistics.median(chain(*by_process)) - 1) <= quantile(0.05, dof) * error
    assert 940 <= held < 985


def test_later_rounds_leave_the_firsts_extra_figures_and_are_outvoted_when_disturbed():
    drift, leak = ([{"code": code, "message": "So."}] for code in ("drift", "growing_memory"))
    bodies = [
        records.specialization(seconds=25e-6, loop_secs=30e-6, first_call_secs=2.0, warnings=leak),
        records.specialization(seconds=20e-6, loop_secs=None, first_call_secs=1e-4, warnings=drift),
        records.specialization(seconds=19e-6, loop_secs=None, first_call_secs=1e-4),
    ]

    pooled = pool(bodies, ["a", "a", "b"])

    records.validate(records.document(pooled))
    assert (pooled["loop_secs"], pooled["first_call_secs"]) == (30e-6, 2.0)
    assert pooled["repeats"]["round_medians_secs"] == [[25e-6, 20e-6], [19e-6]]
    assert pooled["warnings"] == [{"code": "growing_memory", "message": "So. Seen in 1 of 3 rounds."}]


@pytest.mark.parametrize(
    ("device", "processes", "expected"), [("gpu", "aab", 2), ("cpu", "aab", 1), ("gpu", None, 100)]
)
def test_one_noisy_round_does_not_set_the_noise(device, processes, expected):
    bodies = [
        records.specialization(seconds=secs, device=device) | {"noise_percent": noise}
        for secs, noise in ((2e-3, 100), (1e-3, 1), (3e-3, 2))
    ]
    assert pool(bodies, processes)["noise_percent"] == expected


def test_only_rounds_as_fast_as_the_fastest_vouch_for_the_hosts_speed():
    bodies = [
        records.specialization(seconds=secs, device="cpu", calls={"reference_secs": reference})
        for secs, reference in ((1e-3, 70e-6), (1.01e-3, 60e-6), (1.3e-3, 40e-6))
    ]
    assert pool(bodies, "abc")["calls"]["reference_secs"] == 60e-6


def test_a_slow_spell_within_the_fastest_round_does_not_widen_its_interval():
    mixed = {"ci95": [0.4e-3, 1.6e-3], "q1": 0.99e-3}
    bodies = [records.specialization(seconds=secs, device="cpu", time_secs=mixed) for secs in (1e-3, 2e-3)]
    assert pool(bodies, "ab")["time_secs"]["ci95"] == pytest.approx([0.95e-3, 1.05e-3], rel=0.001)
