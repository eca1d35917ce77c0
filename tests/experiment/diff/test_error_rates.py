"""Seeded simulations of diffs that look after every pass, and stop at their first verdict."""

import math
import random
from collections import Counter
from functools import cache

import pytest

from adaptbench.analysis import change
from adaptbench.analysis.change import MultipleTestCorrection
from adaptbench.experiment import paired
from adaptbench.experiment.loop import run_experiment
from adaptbench.settings import Settings
from adaptbench.workers.jobs import Case, Measured
from tests.support.scripted import Clock, ScriptedWorker, measured

PASSES = 50
# Making whole ones would take longest.
_BODY = {key: measured(1).body[key] for key in ("calls", "method", "device", "checked", "warnings")}


def normal(rng, scatter):
    """Each of these makes a function from a round to the logarithm of what its time is off by."""
    return lambda turn: rng.gauss(0, scatter / 2**0.5)


def heavy_tailed(rng, scatter):
    """Student's t with two degrees of freedom."""
    return lambda turn: scatter / 2 * rng.gauss(0, 1) / math.sqrt(rng.expovariate(1))


def two_speeds(rng, scatter):
    """One process in six is slow, in all its rounds."""
    is_slow = cache(lambda name, process, side: rng.random() < 1 / 6)
    return lambda t: rng.gauss(0, scatter / 14) + 2 * scatter * is_slow(t.name, t.process, t.job.case.source)


def drifting(rng, scatter):
    """The machine slows all along, wanders, and flips between two speeds."""
    level, is_slow = Counter(), Counter()

    def noise(turn):
        level[turn.name] += rng.gauss(1e-3, 3e-3)
        is_slow[turn.name] ^= rng.random() < 0.2
        return level[turn.name] + math.log(1.7) * is_slow[turn.name] + rng.gauss(0, scatter / 2**0.5)

    return noise


@pytest.fixture
def simulate(monkeypatch):
    def changes(noise, scatter, slower_by, trials, threshold_percent=1.0, count=1, device="gpu"):
        """The rows of one diff, each of which is held to the test of a diff that has `count` of them."""

        class Unchanging(MultipleTestCorrection):
            error_rate = MultipleTestCorrection(count).error_rate

        def script(turn):
            secs = 1e-4 * math.exp(off_by(turn)) * (1 + slower_by * (turn.job.case.source == "new"))
            return Measured(secs, _BODY | {"time_secs": {"median": secs}}, secs=0.01)

        monkeypatch.setattr(paired, "MultipleTestCorrection", Unchanging)
        monkeypatch.setattr(paired, "MOST_PASSES", PASSES)
        monkeypatch.setattr(Settings, "brief", lambda settings: settings)  # Copying them would take longest.
        off_by, clock, settings = (
            noise(random.Random(7), scatter),
            Clock(),
            Settings().with_given(timeout_secs=1),
        )
        sides = [
            [Case(side, n, str(n), {}, device, settings) for n in range(trials)] for side in ("base", "new")
        ]
        policy = paired.PairedPolicy(threshold_percent, math.inf, seed=7)
        run_experiment(policy, sides, [ScriptedWorker(script, clock, 0) for _ in sides], clock=clock)
        return [row.change() for row in policy.rows]

    return changes


def shares(found):
    return Counter({word: n / len(found) for word, n in Counter(c.verdict for c in found).items()})


@pytest.mark.parametrize(
    ("noise", "device", "trials"),
    [
        (normal, "gpu", 125),
        (heavy_tailed, "gpu", 125),
        (two_speeds, "gpu", 250),
        (drifting, "gpu", 125),
        (drifting, "cpu", 15),  # whose passes have twelve rounds
    ],
)
def test_false_verdicts_stay_rare_under_repeated_looks(simulate, noise, device, trials):
    """With scatter far above the threshold, only the interval stands in a false verdict's way."""
    found = shares(simulate(noise, 0.05, 0, trials, device=device))
    assert found["faster"] + found["slower"] <= 0.016


def test_they_would_not_with_each_look_taken_for_the_only_one(simulate, monkeypatch):
    monkeypatch.setattr(change, "_MOST_SURE_LOOKS", 1)
    found = shares(simulate(normal, 0.05, 0, trials=60))
    assert found["faster"] + found["slower"] > 0.03


@pytest.mark.parametrize("noise", [normal, heavy_tailed])
def test_a_change_just_past_the_threshold_is_seldom_the_same(simulate, noise):
    found = simulate(noise, 0.01, 0.0101, trials=100)
    assert shares(found)["same"] <= 0.06
    assert sum(c.ci95[0] <= 1.0101 <= c.ci95[1] for c in found) >= 0.9 * len(found)


@pytest.mark.parametrize(
    ("noise", "scatter", "slower_by", "threshold_percent", "verdict"),
    [
        (normal, 0.013, 0, 1, "same"),
        (normal, 0.013, 0.02, 1, "slower"),
        (heavy_tailed, 0.005, -0.01, 0.5, "faster"),
        (two_speeds, 0.01, 0.02, 1, "slower"),
    ],
)
def test_it_decides_among_25_cases(simulate, noise, scatter, slower_by, threshold_percent, verdict):
    assert shares(simulate(noise, scatter, slower_by, 60, threshold_percent, count=25))[verdict] >= 0.95
