from argparse import Namespace

import pytest

from benchmarks.peers.__main__ import plan
from benchmarks.peers.spans import GATE, GATE_LIMIT_NS, SWEEP, midmean, spans_ns
from benchmarks.peers.summary import Readings, targets


def rows(tool, workload, *times_us, home="ten", wall_secs=1.0, half_width_us=0.05):
    return [
        {
            "tool": tool,
            "set": home,
            "workload": workload,
            "secs": us * 1e-6,
            "wall_secs": wall_secs,
            "ci95": [(us - half_width_us) * 1e-6, (us + half_width_us) * 1e-6],
        }
        for us in times_us
    ]


def target(readings, start):
    (found,) = [each for each in targets(Readings(readings)) if each.name.startswith(start)]
    return found


def test_a_span_covers_one_call_and_neither_gate_nor_sweep():
    first = [(0, 10, SWEEP), (12, 20, GATE), (21, 23, "memory"), (25, 60, "long"), (30, 40, "overlapping")]
    second = [(70, 80, SWEEP), (82, 90, GATE), (91, 96, "only")]
    late = [(100, 100 + GATE_LIMIT_NS, GATE), (200 + GATE_LIMIT_NS, 300 + GATE_LIMIT_NS, "host gaps")]
    assert spans_ns([(-9, -5, "warm-up"), *late, *second, *first]) == [39, 5]


def test_the_midmean_ignores_outliers_and_falls_between_steps():
    assert midmean([9000, 32, 32, 32, 32, 32, 64, 64]) == 40


def test_each_process_is_held_to_the_reference_of_its_cache():
    readings = Readings(
        rows("reference", "a", 9, 10, 30)
        + rows("reference", "b", 100)
        + rows("reference-hot", "a", 5)
        + rows("reference-hot", "b", 50)
        + rows("adaptbench", "a", 9, 11, wall_secs=0.25)
        + rows("adaptbench", "b", 100, 100, wall_secs=0.5)
        + rows("torch", "a", 10)
        + rows("torch", "b", 50)
    )
    ours = readings.score("adaptbench", "ten")
    assert (ours.error, ours.spread, ours.wall_secs) == pytest.approx((0.05, 0.1, 0.75))
    assert readings.score("torch").error == pytest.approx(0.5)
    assert readings.score("torch").spread is None
    assert readings.score("cupyx") is None


def test_limits_come_from_the_best_cold_peer():
    readings = [
        *rows("reference", "a", 10, home="library"),
        *rows("reference-triton", "a", 10, home="library"),
        *rows("reference-nvbench", "a", 10, home="library"),
        *rows("adaptbench-do_bench", "a", 10, home="library", wall_secs=0.3),
        *rows("adaptbench", "a", 11.1, home="library", wall_secs=0.4),
        *rows("do_bench", "a", 16, home="library", wall_secs=3),
        *rows("nvbench-entropy", "a", 19, home="library", wall_secs=1),
        *rows("torch", "a", 10, home="library", wall_secs=0.1),
    ]
    error, wall = target(readings, "mean error, cold: library"), target(readings, "wall time: library")
    assert (error.measured, error.wanted, error.met) == ("11.0%", "≤ 10.0% (do_bench / 6)", False)
    assert (wall.wanted, wall.met) == ("≤ 0.500 s (nvbench-entropy / 2)", True)
    quick = target(readings, "do_bench's wall time: library")
    assert (quick.wanted, quick.met) == ("≤ 0.250 s (nvbench-entropy / 4)", False)


def test_a_peer_is_held_to_the_reference_after_its_own_flush():
    readings = rows("reference", "a", 10) + rows("reference-nvbench", "a", 16) + rows("nvbench", "a", 20)
    assert Readings(readings).score("nvbench").error == pytest.approx(0.25)
    assert Readings(readings + rows("do_bench", "a", 20)).score("do_bench").error is None


def test_a_flush_after_the_mark_belongs_to_no_call():
    call = [(0, 5, GATE), (6, 9, "kernel")]
    assert spans_ns([*call, (20, 21, SWEEP), (22, 90, "memory"), (91, 95, GATE), (96, 98, "kernel")]) == [
        3,
        2,
    ]


def test_the_plan_adds_the_references_and_takes_turns_with_the_other_checkout():
    counts = {"processes": 2, "reference_processes": 1, "peer_processes": 1, "slow_processes": 1}
    assert plan(Namespace(tools=["adaptbench", "do_bench"], against="folder", **counts)) == [
        ["reference", "reference-triton"],
        ["adaptbench"],
        ["other"],
        ["do_bench"],
        ["adaptbench"],
        ["other"],
    ]


def test_the_other_checkouts_error_and_a_warning_are_targets():
    readings = rows("reference", "a", 10) + rows("other", "a", 10.1) + rows("adaptbench", "a", 10.2, 10.2)
    readings[-1]["warnings"] = [{"code": "no_work"}]
    assert target(readings, "error of adaptbench").met is False
    assert target(readings, "results with no warning").measured == "1 of 2"


def test_a_workload_that_failed_cannot_help_to_meet_a_target():
    readings = rows("reference", "a", 10) + rows("reference", "b", 10) + rows("adaptbench", "a", *[10] * 5)
    readings.append({"tool": "adaptbench", "set": "ten", "workload": "b", "error": "no"})
    assert {each.met for each in targets(Readings(readings))} == {None}


def test_range_and_coverage_over_five_processes():
    readings = [
        *rows("adaptbench", "within 0.2 µs", 2, 2, 2, 2.04, 2.19),
        *rows("adaptbench", "within 0.5%", 400, 400, 400, 400, 401.9),
        *rows("adaptbench", "neither", 20, 20, 20, 20, 20.3),
    ]
    steady, held = target(readings, "range"), target(readings, "95%")
    assert (steady.measured, steady.met) == ("2 of 3", False)
    assert (held.measured, held.met) == ("12 of 15", False)
    assert target(readings[:4], "range").met is None
