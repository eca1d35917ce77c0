import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adaptbench.analysis import samples as stats

times = st.lists(st.floats(1e-9, 1e3), min_size=1, max_size=60)
seeded = settings(derandomize=True, max_examples=60, database=None, deadline=None)


@seeded
@given(times)
def test_quantiles_are_ordered_and_within_the_samples(samples):
    q1, median, q3 = stats.quantiles(samples, [0.25, 0.5, 0.75], 1.0)

    assert min(samples) <= q1 <= median <= q3 <= max(samples)


@seeded
@given(times.map(set).map(list))
def test_with_no_ties_the_median_is_the_ordinary_one(samples):
    assert stats.median(samples, 1.0) == pytest.approx(np.median(samples))


@pytest.mark.parametrize("truth", [100.0, 108.0, 116.0, 124.0])
def test_the_median_sees_between_the_timers_ticks(truth):
    ticked = 32 * np.round(np.random.default_rng(0).normal(truth, 30, 4000) / 32)

    assert stats.median(ticked, 32) == pytest.approx(truth, abs=2)


@pytest.mark.parametrize(
    "samples", [[10] * 99 + [2000], [10, 10, 10, 10, 10, 100], [9.968] * 30 + [10] * 69 + [2000]]
)
def test_an_outlier_beside_equal_samples_moves_no_quartile(samples):
    assert stats.quantiles(samples, [0.5, 0.75], 0.032) == pytest.approx([10, 10], abs=0.0161)


@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        ([3.0] * 49 + [3.2] * 51, 3.1),
        ([3.0] * 51 + [3.2] * 49, 3.1),
        ([3.0] * 9, 3.0),
        ([3.0] * 75 + [3000.0] * 25, 3.04),
        ([3.0, 5.0], 4.0),
    ],
)
def test_the_smoothed_median_does_not_jump_between_clusters(samples, expected):
    assert stats.smoothed_median(np.array(samples), 0.125) == pytest.approx(expected, abs=0.01)


@seeded
@given(times)
def test_the_smoothed_median_stays_within_reach(samples):
    assert stats.smoothed_median(np.array(samples), 0.5) == pytest.approx(np.median(samples), abs=0.5001)


@pytest.mark.parametrize("count", [5, 10, 20])
def test_the_bootstrap_interval_holds_the_truth_about_19_times_in_20(count):
    draws = np.random.default_rng(1).normal(size=(400, count))

    held = np.mean([abs(np.median(draw)) <= stats.half_width(draw) for draw in draws])

    assert 0.92 <= held <= 0.995


def test_blocks_hold_a_whole_cycle_where_there_are_enough_batches():
    alternating = [[1.0] * 4, [2.0] * 4] * 5

    assert stats.blocks(alternating, wanted_samples=8).tolist() == [1.5] * 5
    assert stats.blocks(alternating[:8], wanted_samples=8).tolist() == [1.0, 2.0] * 4


def test_one_wide_mode_and_a_few_outliers_are_not_two_modes_or_drift():
    rng = np.random.default_rng(2)
    drifts = 0
    for _ in range(200):
        samples = rng.lognormal(0, 0.2, 100) * np.where(rng.random(100) < 0.03, 8, 1)
        assert stats.find_modes(samples, 0.05) is None
        drifts += stats.find_drift(samples[:20], 0.02) is not None

    assert drifts <= 2
