"""Seeded simulations of a diff that looks after every pass, and stops at its first verdict."""

from collections import Counter

import numpy as np
import pytest
from adaptbench.analysis.sequential import Evidence, Family

from adaptbench.analysis import sequential

PASSES = 50


def normal(rng, scatter):
    """The logarithm of each side's time, by pass, round and side."""
    return rng.normal(0, scatter / 2**0.5, (PASSES, 1, 2))


def heavy_tailed(rng, scatter):
    return scatter / 2 * rng.standard_t(2, (PASSES, 1, 2))


def two_kinds_of_process(rng, scatter):
    return normal(rng, scatter / 10) + 2 * scatter * (rng.random((PASSES, 1, 2)) < 1 / 6)


def drifting(rng, scatter):
    """The machine slows all along, wanders, and flips between two speeds. The sides take turns."""
    rounds = 12
    count = PASSES * rounds * 2
    flips = np.cumsum(rng.random(count) < 0.2) % 2
    moments = (np.cumsum(rng.normal(1e-3, 3e-3, count)) + np.log(1.7) * flips).reshape(PASSES, rounds, 2)
    swapped = (rng.integers(2, size=(PASSES, 1)) + np.arange(rounds)) % 2 == 1
    return np.where(swapped[..., None], moments[..., ::-1], moments) + normal(rng, scatter)


def simulate(noise, scatter, change, trials, threshold_percent=1.0, count=1, device="gpu"):
    rng, found = np.random.default_rng(7), []
    for _ in range(trials):
        evidence = Evidence(Family(count, threshold_percent), device)
        for rounds in (np.exp(noise(rng, scatter)) * [1e-4, 1e-4 * (1 + change)]).tolist():
            evidence.add_pass(rounds)
            if (result := evidence.change()).verdict != "inconclusive":
                break
        found.append(result)
    return found


def shares(found):
    return Counter({word: n / len(found) for word, n in Counter(c.verdict for c in found).items()})


@pytest.mark.parametrize(
    ("noise", "device"),
    [
        (normal, "gpu"),
        (heavy_tailed, "gpu"),
        (two_kinds_of_process, "gpu"),
        (drifting, "gpu"),
        (drifting, "cpu"),
    ],
)
def test_false_verdicts_stay_rare_under_repeated_looks(noise, device):
    """With scatter far above the threshold, only the interval stands in a false verdict's way."""
    found = shares(simulate(noise, 0.05, 0, trials=1000, device=device))
    assert found["faster"] + found["slower"] <= 0.016  # 1%, and two standard errors of 1,000 trials


def test_they_would_not_with_each_look_taken_for_the_only_one(monkeypatch):
    monkeypatch.setattr(sequential, "_SURE_LOOKS_FACTOR", 1)
    found = shares(simulate(normal, 0.05, 0, trials=300))
    assert found["faster"] + found["slower"] > 0.03


@pytest.mark.parametrize("noise", [normal, heavy_tailed])
def test_a_change_just_past_the_threshold_is_seldom_the_same(noise):
    found = simulate(noise, 0.01, 0.0101, trials=400)
    assert shares(found)["same"] <= 0.06
    assert np.mean([c.ci95[0] <= 1.0101 <= c.ci95[1] for c in found]) >= 0.9


@pytest.mark.parametrize(
    ("noise", "scatter", "change", "threshold_percent", "verdict"),
    [
        (normal, 0.013, 0, 1, "same"),
        (normal, 0.013, 0.02, 1, "slower"),
        (heavy_tailed, 0.005, -0.01, 0.5, "faster"),
        (two_kinds_of_process, 0.01, 0.02, 1, "slower"),
    ],
)
def test_it_decides_among_25_cases(noise, scatter, change, threshold_percent, verdict):
    assert shares(simulate(noise, scatter, change, 150, threshold_percent, count=25))[verdict] >= 0.95


def test_a_slow_spell_on_one_side_counts_for_nothing_on_the_host():
    evidence = Evidence(Family(1, 1), "cpu")
    for _ in range(4):
        evidence.add_pass([(1e-4, 1.7e-4)] * 5 + [(1.7e-4, 1e-4)])
    assert evidence.change().verdict == "same"


def test_each_change_that_is_found_eases_the_test_for_the_next():
    family, passes = Family(25, 1), []
    for _ in range(25):
        evidence = Evidence(family, "gpu")
        while not evidence.decided:
            evidence.add_pass([(1e-4, 1.02e-4)])
        passes.append(evidence.passes)
    assert passes == sorted(passes, reverse=True) and (passes[0], passes[-1]) == (7, 4)


def test_many_rounds_of_few_processes_decide_nothing():
    evidence = Evidence(Family(25, 1), "gpu")
    for _ in range(6):
        evidence.add_pass([(1e-4, 1.02e-4)] * 1000)
    assert evidence.change().verdict == "inconclusive"


@pytest.mark.parametrize(
    ("base", "new", "verdict"),
    [(0, 0, "same"), (1e-6, 1.04e-6, "same"), (0, 1e-5, "slower"), (1, 0, "faster")],
)
def test_gpu_times_at_and_near_zero(base, new, verdict):
    evidence = Evidence(Family(1, 1), "gpu")
    for _ in range(4):
        evidence.add_pass([(base, new)])
    assert evidence.change().verdict == verdict
