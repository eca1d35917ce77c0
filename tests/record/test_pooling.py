import random

import pytest

from adaptbench.record.pooling import pool
from tests.support import records


def width(entry):
    low, high = entry["time_secs"]["ci95"]
    return high - low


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
    assert pooled["repeats"] == {"processes": 3, "medians_secs": [30e-6, 20e-6, 21e-6]}
    assert pooled["warnings"] == [{"code": "drift", "message": "It moved. Seen in 2 of 3 processes."}]
    assert pooled["noise_timeout"] and not pooled["method"]["gated"]
    assert pooled["telemetry"]["retaken_batches"] == 2
    timeline = pooled["timeline"]
    assert (
        len(pooled["raw_samples_secs"]) == sum(timeline["samples"]) == pooled["calls"]["kernel_calls"] == 120
    )
    assert timeline["at_secs"] == sorted(timeline["at_secs"]) and len(timeline["power_watts"]) == 30


@pytest.mark.parametrize("processes", [2, 5, 12])
def test_the_interval_holds_the_truth_and_is_never_narrower_than_one_processs(processes):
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
        assert width(pooled) >= max(map(width, bodies)) - 1e-12
        assert times["min"] <= times["q1"] <= times["median"] <= times["q3"] <= times["max"]
        held += times["ci95"][0] <= 1 <= times["ci95"][1]
    assert held >= 190
