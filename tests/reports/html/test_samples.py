"""What the histogram and the timeline keep of a result."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adaptbench.reports.html.histogram import histogram
from adaptbench.reports.html.timeline import timeline
from tests.support.records import pooled, specialization


def bins_of(samples):
    return histogram({"raw_samples_secs": list(samples), "correction": None})


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.floats(0, 1e3), min_size=1, max_size=200))
def test_every_sample_is_counted_once_in_a_few_bins(samples):
    bins = bins_of(samples)
    assert sum(bins["counts"]) + bins["below"] + bins["above"] == len(samples)
    assert 1 <= len(bins["counts"]) <= 62


def test_bins_are_of_corrected_times():
    bins = histogram(specialization(seconds=20e-6))
    assert bins["start"] + bins["width"] * len(bins["counts"]) / 2 == pytest.approx(20e-6, rel=0.002)


def test_the_timer_s_ticks_draw_no_comb():
    ticks = np.repeat(np.arange(200, 290), 20) * 32e-9
    assert set(bins_of(ticks.astype(np.float32))["counts"]) == {40}


def test_a_stray_sample_is_counted_aside_but_a_second_mode_is_drawn():
    main = np.linspace(350e-6, 355e-6, 1000).tolist()
    assert bins_of([*main, 3e-3])["above"] == 1
    bins = bins_of(main + [3e-3] * 45)
    assert (bins["above"], bins["counts"][-1]) == (0, 45)


def test_thinning_keeps_spikes_and_the_window():
    times = [1.0] * 5000
    times[1234], times[4321] = 9.0, 0.5
    columns = {"time_secs": times, "at_secs": list(range(5000)), "temp_celsius": [None] * 5000}
    entry = specialization(timeline=columns | {"window": 10}, calls={"batches": 6000})
    thinned = timeline(entry, 40)
    assert len(thinned["time_secs"]) <= 43
    assert thinned["at_secs"][thinned["time_secs"].index(9.0)] == 1234
    assert 0.5 in thinned["time_secs"]
    assert thinned["at_secs"][thinned["window_start"]] == 4990
    assert thinned["numbers"][-1] == 6000
    assert "temp_celsius" not in thinned


def test_a_batch_s_time_is_shortened_only_where_it_reads_the_same():
    entry = specialization(timeline={"time_secs": [113.04996e-6, 113.05005e-6, 1.23456789e-6]})
    times = timeline(entry, 40)["time_secs"]
    assert [f"{secs * 1e6:.4g}" for secs in times] == ["113", "113.1", "1.235"]
    assert times[-1] == 1.23457e-6


def test_rounds_are_laid_end_to_end_without_the_pauses():
    thinned = timeline(pooled(), 1000)
    assert (thinned["at_secs"], thinned["numbers"]) == (None, list(range(1, 81)))
