import math
import random
from collections import Counter

import pytest

import adaptbench as ab
from adaptbench.analysis.comparison import compare_runs
from adaptbench.analysis.pooling import pool_repeats, pool_rounds
from adaptbench.api.results import Run
from adaptbench.calibration import PROFILE
from tests.support import foreign, records
from tests.support.records import failure, run, skip, specialization

CONTEXT = records.document(specialization())["context"]
ENTRIES = {device: specialization(seconds=1.0, device=device) for device in ("gpu", "cpu")}


def pair(base, new, **options):
    (only,) = compare_runs(run(base), run(new), **options).pairs
    return only


def simulated(rng, times, spread, device="gpu", own=0.001):
    """A quick run whose figures scatter by `spread` between processes, and by `own` within one."""
    entries = []
    for index, time in enumerate(times):
        median = rng.gauss(time, math.hypot(spread(time), own * time))
        interval = [median * (1 - 1.96 * own), median * (1 + 1.96 * own)]
        entries.append(
            ENTRIES[device]
            | {
                "name": str(index),
                "time_secs": {"median": median, "mean": median, "ci95": interval, "process_spread": 0.0},
            }
        )
    summary = {"complete": True}
    return Run(
        {"context": CONTEXT, "specializations": entries, "failures": [], "skipped": [], "summary": summary}
    )


def repeated(*medians, **options):
    return pool_repeats([specialization(seconds=median, **options) for median in medians])


@pytest.mark.parametrize(
    ("base", "new", "options", "verdict"),
    [
        (20e-6, 20.6e-6, {}, "slower"),
        (20e-6, 19.4e-6, {}, "faster"),
        (200e-6, 200.5e-6, {}, "same"),
        (20e-6, 20.1e-6, {}, "inconclusive"),
        (20e-6, 20.25e-6, {}, "inconclusive"),
        (1.5e-6, 1.56e-6, {}, "inconclusive"),
        (1.5e-6, 1.65e-6, {}, "inconclusive"),
        (20e-6, 20.6e-6, {"noise": 0.2}, "inconclusive"),
        (20e-6, 20e-6, {"noise": 0.2}, "inconclusive"),
        (20e-6, 60e-6, {"noise": 0.2}, "slower"),
        (1e-3, 1.04e-3, {"device": "cpu"}, "inconclusive"),
        (1e-3, 1.15e-3, {"device": "cpu"}, "inconclusive"),
        (1e-3, 1.5e-3, {"device": "cpu"}, "slower"),
        (1.5e-3, 1e-3, {"device": "cpu"}, "faster"),
        (1.0, 1.03, {"samples": 1, "noise": 0, "noise_percent": None}, "inconclusive"),
        (1.0, 2.0, {"samples": 1, "noise": 0, "noise_percent": None}, "slower"),
        (0.0, 5e-6, {}, "slower"),
        (5e-6, 0.0, {}, "faster"),
    ],
)
def test_verdicts(base, new, options, verdict):
    assert (
        pair(specialization(seconds=base, **options), specialization(seconds=new, **options)).verdict
        == verdict
    )


def test_the_ratio_is_new_over_base_and_its_interval_holds_the_process_spread():
    found = pair(specialization(seconds=1e-3, noise=0), specialization(seconds=2e-3, noise=0))
    reach = 2 * 1.96 * math.sqrt(2) * PROFILE.spread_share
    assert found.ratio == 2
    assert found.ci95 == pytest.approx((2 - reach, 2 + reach), abs=reach / 20)


@pytest.mark.parametrize(
    ("kernels", "verdict"), [(None, "slower"), (0, "slower"), (1, "slower"), (5, "inconclusive")]
)
def test_the_gaps_between_a_calls_kernels_differ_by_process(kernels, verdict):
    base, new = (specialization(seconds=s, calls={"kernels_per_call": kernels}) for s in (19.5e-6, 20.4e-6))
    assert pair(base, new).verdict == verdict


@pytest.mark.parametrize(
    ("base", "new", "method", "verdict"),
    [
        (2.2e-6, 2.8e-6, {}, "inconclusive"),
        (2.8e-6, 2.2e-6, {"cache": "write"}, "inconclusive"),
        (9.5e-6, 10.1e-6, {}, "inconclusive"),
        (2.2e-6, 3.0e-6, {}, "slower"),
        (2.2e-6, 2.8e-6, {"cache": "hot"}, "slower"),
        (2.2e-6, 2.8e-6, {"timer": "cupti"}, "slower"),
    ],
)
def test_one_process_cannot_tell_a_short_cold_calls_change_from_its_placement(base, new, method, verdict):
    assert pair(*(specialization(seconds=secs, method=method) for secs in (base, new))).verdict == verdict


def test_a_result_with_no_count_of_kernels_borrows_the_other_sides():
    uncounted, counted = (
        specialization(seconds=20e-6),
        specialization(seconds=21.5e-6, calls={"kernels_per_call": 5}),
    )
    assert pair(uncounted, counted).verdict == pair(counted, uncounted).verdict == "inconclusive"


@pytest.mark.parametrize("kernels", [None, 1])
@pytest.mark.parametrize(("new", "verdict"), [(20.4e-6, "inconclusive"), (21e-6, "slower")])
def test_rotation_has_a_gap_before_every_kernel(kernels, new, verdict):
    how = {"method": {"cache": "rotate", "launches_per_sample": 32}, "calls": {"kernels_per_call": kernels}}
    assert pair(specialization(seconds=20e-6, **how), specialization(seconds=new, **how)).verdict == verdict


def test_repeats_tell_a_short_cold_calls_change_from_its_placement():
    assert pair(repeated(2.2e-6, 2.21e-6, 2.22e-6), repeated(2.8e-6, 2.81e-6, 2.82e-6)).verdict == "slower"


def rounds(*by_process, **options):
    bodies = [specialization(seconds=secs, **options) for process in by_process for secs in process]
    return pool_rounds(bodies, [number for number, process in enumerate(by_process) for _ in process])


@pytest.mark.parametrize(
    ("base", "new", "scatter", "verdict"),
    [
        (20e-6, 20.05e-6, 0.002, "same"),
        (20e-6, 20.4e-6, 0.002, "slower"),
        (20e-6, 20.05e-6, 0.03, "inconclusive"),
        (1.5e-6, 1.52e-6, 0.002, "same"),
        (1.5e-6, 1.6e-6, 0.002, "slower"),
    ],
)
def test_rounds_are_judged_by_their_own_spread_alone(base, new, scatter, verdict):
    shape = [(-1, 0.5), (1, 0), (-0.5, 1), (0, -1)]
    found = pair(*(rounds(*([secs * (1 + scatter * z) for z in zs] for zs in shape)) for secs in (base, new)))

    assert (found.verdict, found.assumed) == (verdict, False)


def test_same_always_means_that_the_interval_rules_a_change_out():
    rng, same = random.Random(3), 0
    for _ in range(150):
        secs, scatter = rng.choice([2e-6, 20e-6, 1e-3]), rng.choice([0.001, 0.005, 0.02])
        sides = (rounds(*([rng.gauss(secs, scatter * secs)] for _ in range(4)), samples=2) for _ in range(2))
        if (found := pair(*sides)).verdict == "same":
            same += 1
            assert max(abs(end - 1) for end in found.ci95) <= 1.03 * max(0.01, 0.05e-6 / found.base_secs)
    assert 30 < same < 120


def test_rounds_of_one_process_keep_the_assumed_spread():
    found = pair(*(rounds([secs] * 8, time_secs={"process_spread": 0.08e-6}) for secs in (20e-6, 20.25e-6)))

    assert (found.verdict, found.assumed) == ("inconclusive", True)


@pytest.mark.parametrize(("reference", "verdict"), [(40e-6, "slower"), (70e-6, "inconclusive")])
def test_host_code_is_not_blamed_for_a_slow_machine(reference, verdict):
    times = [[1e-3, 1.01e-3], [0.99e-3, 1e-3], [1e-3, 1e-3], [1.01e-3, 1.02e-3]]
    base = rounds(*times, device="cpu", calls={"reference_secs": 40e-6})
    slower = ([1.2 * secs for secs in process] for process in times)
    new = rounds(*slower, device="cpu", calls={"reference_secs": reference})
    found = compare_runs(run(base), run(new))

    assert (found.pairs[0].ratio, found.pairs[0].verdict) == (pytest.approx(1.2), verdict)
    assert ("The machine was slower in the new run: copy." in found.notes) == (verdict == "inconclusive")


def test_a_step_of_the_cores_clock_is_no_change_and_lies_in_the_interval():
    base, new = (
        rounds(*[[factor * 1e-3] * 2] * 4, device="cpu", calls={"reference_secs": factor * 40e-6})
        for factor in (1, 1.04)
    )
    for found in (pair(base, new), pair(new, base)):
        assert found.verdict == "inconclusive" and found.ci95[0] <= 1 + 1e-9 and found.ci95[1] >= 1 - 1e-9


def test_a_clock_held_from_outside_gets_no_verdict_and_any_lower_clock_a_note():
    low = {"sm_clock_mhz": {"min": 1200.0, "median": 1200.0, "max": 1200.0}}
    held, older = (
        specialization(seconds=33e-6, telemetry=low | more) for more in ({"held_clock_mhz": 1200}, {})
    )

    assert pair(specialization(), held).differences == ("clock: 1980 MHz → held at 1200 MHz",)
    assert pair(held, held).differences == ()
    assert "SM clock: 1980 → 1200 MHz" in compare_runs(run(specialization()), run(older)).notes


def test_a_significant_change_under_the_threshold_is_the_same():
    assert (
        pair(specialization(seconds=1e-3), specialization(seconds=1.2e-3), threshold_percent=25).verdict
        == "same"
    )


@pytest.mark.parametrize("threshold", [-1, math.nan, math.inf])
def test_a_bad_threshold(threshold):
    with pytest.raises(ab.UsageError, match="--threshold-percent must be"):
        compare_runs(run(), run(), threshold_percent=threshold)


def test_a_run_is_the_same_as_itself_however_noisy():
    noisy = run(specialization(noise=0.5))
    assert compare_runs(noisy, noisy).pairs[0].verdict == "same"


def test_a_change_that_stands_alone_may_be_chance_among_many():
    def verdict(others):
        rest = [specialization(f"k{i}", samples=10) for i in range(others)]
        base, new = (run(specialization(seconds=secs), *rest) for secs in (20e-6, 20.35e-6))
        return compare_runs(base, new).pairs[0].verdict

    assert (verdict(0), verdict(200)) == ("slower", "inconclusive")


@pytest.mark.parametrize(
    ("device", "spread", "change"),
    [
        ("gpu", lambda time: math.hypot(PROFILE.spread_secs, PROFILE.spread_share * time), 1.03),
        ("cpu", lambda time: 0.03 * time, 1.5),
    ],
)
def test_rates_of_false_and_true_verdicts(device, spread, change):
    rng = random.Random(1)
    times = [20e-6, 1.5e-6, 3e-6, 6e-6, 12e-6, 20e-6, 50e-6, 170e-6, 350e-6, 1e-3]
    unchanged, caught, covered = Counter(), 0, 0
    for _ in range(300):
        base, new = (
            simulated(rng, times, spread, device),
            simulated(rng, [times[0] * change, *times[1:]], spread, device),
        )
        slowed, *rest = compare_runs(base, new).pairs
        caught += slowed.verdict == "slower"
        covered += slowed.ci95[0] < change < slowed.ci95[1]
        unchanged.update(pair.verdict for pair in rest)
    assert caught >= 0.95 * 300
    assert covered >= 0.92 * 300
    assert unchanged["faster"] + unchanged["slower"] <= 0.005 * unchanged.total()


def test_repeats_that_scatter_hide_a_change_that_one_process_would_claim():
    assert pair(repeated(19e-6, 20e-6, 21e-6), repeated(20e-6, 21e-6, 22e-6)).verdict == "inconclusive"


def test_two_repeats_that_agree_are_no_worse_than_one():
    base, new = (repeated(t, t + 0.08e-6, time_secs={"process_spread": 0.08e-6}) for t in (20e-6, 20.6e-6))
    assert pair(base, new).verdict == "slower"


def test_repeats_resolve_less_than_the_assumed_spread():
    base, new = ([scale * time for time in (0.99, 0.995, 1, 1.005, 1.01)] for scale in (1, 1.1))
    assert pair(repeated(*base, device="cpu"), repeated(*new, device="cpu")).verdict == "slower"


@pytest.mark.parametrize("processes", [2, 3, 5])
def test_repeats_keep_false_verdicts_rare_where_the_spread_is_ten_times_the_assumed(processes):
    rng = random.Random(2)
    sides = [
        run(repeated(*(rng.gauss(20e-6, 0.8e-6) for _ in range(processes)), samples=2)) for _ in range(60)
    ]
    found = Counter(compare_runs(base, new).pairs[0].verdict for base in sides[:30] for new in sides[30:])
    assert found["faster"] + found["slower"] <= 0.015 * found.total()


@pytest.mark.parametrize(
    ("changes", "context", "difference"),
    [
        ({"gpu": {"name": "Other"}}, {}, "GPU: Test GPU → Other"),
        ({"method": {"cache": "hot"}}, {}, "cache: read → hot"),
        ({"method": {"timer": "cupti"}}, {}, "timer: events → cupti"),
        ({"method": {"regime": "sustained"}}, {}, "regime: burst → sustained"),
        ({"method": {"corrected": False}}, {}, "correction: on → off"),
        ({"device": "cpu"}, {}, "device: GPU time → host time"),
        (
            {},
            {"clock_lock": {"requested": 1200, "sm_clock_mhz": 1200, "held": True}},
            "clock lock: none → 1200 MHz",
        ),
    ],
)
def test_unlike_conditions_get_no_verdict_unless_forced(changes, context, difference):
    base, new = run(specialization()), run(specialization(seconds=40e-6, **changes), context=context)
    plain, forced = compare_runs(base, new), compare_runs(base, new, force=True)
    assert (plain.pairs[0].verdict, plain.pairs[0].differences) == (None, (difference,))
    assert (plain.comparable, plain.regressed, plain.geometric_mean) == (False, False, None)
    assert (forced.pairs[0].verdict, forced.pairs[0].differences) == ("slower", (difference,))


def test_the_cpu_model_counts_for_host_code_only():
    entries = specialization(), specialization("host", device="cpu")
    found = compare_runs(run(*entries), run(*entries, context={"environment": {"cpu": "Other"}}))
    assert [pair.differences for pair in found.pairs] == [(), ("CPU: Test CPU → Other",)]


def test_versions_inputs_and_warnings_are_notes():
    context = {
        "gpus": [records.GPU | {"driver_version": "590.1"}],
        "environment": {"packages": {"numpy": "2.1.0"}},
        "settings": {"seed": 1},
    }
    entry = specialization(gpu={"uuid": "another card"}, warnings=[{"code": "drift", "message": "It moved."}])
    found = compare_runs(run(specialization()), run(entry, context=context, complete=False))
    assert found.pairs[0].verdict is not None
    assert found.notes == [
        "driver: 580.1.1 → 590.1",
        "numpy: 2.0.0 → 2.1.0",
        "seed: 42 → 1",
        "The spread between processes is assumed, not measured: copy. "
        "adaptbench diff measures it, as does a run with time for three processes.",
        "Warning drift in the new run: copy.",
        "The new run is incomplete, so what it did not reach is listed as removed.",
    ]


def test_what_came_went_broke_and_was_mended():
    names = ("half", "eight", "zero", "gone", "breaks", "skips")
    base = run(*map(specialization, names), failures=[failure("mended"), failure("still")])
    new = run(
        *(
            specialization(name, 20e-6 * scale)
            for name, scale in {"half": 0.5, "eight": 8, "zero": 0}.items()
        ),
        *map(specialization, ("fresh", "mended")),
        failures=map(failure, ("breaks", "still", "stillborn")),
        skipped=[skip("skips")],
    )
    found = compare_runs(base, new)
    assert (found.added, found.removed) == (["fresh"], ["gone"])
    assert [entry["name"] for entry in found.newly_failed] == ["breaks", "stillborn"]
    assert [entry["name"] for entry in found.newly_skipped] == ["skips"]
    assert found.geometric_mean == pytest.approx(2)
    assert "Failed in the base run only: mended." in found.notes
    assert "Failed in both runs: still." in found.doubts


def test_two_nvbench_runs_of_the_same_code_show_no_change():
    found = compare_runs(*(ab.load(records.DATA / f"nvbench_h100_{side}.json") for side in "ab"))
    verdicts = Counter(pair.verdict for pair in found.pairs)
    assert verdicts["same"] + verdicts["inconclusive"] == 10


def test_primbench_s_history_pairs_with_our_preset_by_means(tmp_path):
    history = ab.load(foreign.save(tmp_path / "p.json", foreign.primbench(secs=250e-6)))
    method = {"cache": "write", "regime": "free", "corrected": False}
    ours = specialization("copy", 200e-6, axes={"type": "half"}, method=method, time_secs={"mean": 275e-6})
    (found,) = compare_runs(history, run(ours)).pairs
    assert (found.statistic, found.ratio, found.verdict) == ("mean", pytest.approx(1.1), "slower")
    assert not compare_runs(history, run(specialization(axes={"type": "half"}))).comparable
