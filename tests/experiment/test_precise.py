"""The policy of `run`, against a scripted worker."""

import random
import re
from collections import defaultdict

import pytest

from adaptbench.errors import UsageError
from adaptbench.experiment.loop import run_experiment
from adaptbench.experiment.precise import PrecisePolicy
from adaptbench.workers.jobs import Failed, LoadedCode, Skipped
from tests.support import records
from tests.support.scripted import US, Heard, ScriptedWorker, case, cases, measured, run, varying

TIME = 60 * US


def measure(script, group=None, seed=0, **how):
    worker = ScriptedWorker(script, **how)
    return run(PrecisePolicy(seed), [group or cases("call")], worker), worker


def margin_percent(body):
    return 100 * (body["time_secs"]["ci95"][1] / body["time_secs"]["median"] - 1)


def warnings(body):
    return {warning["code"]: warning["message"] for warning in body["warnings"]}


def test_a_steady_case_stops_early_and_an_unsteady_neighbour_goes_on_alone():
    shifts = [0, 0.03, -0.03, 0.015, -0.015, *[0.01, -0.01] * 20]

    heard, worker = measure(
        lambda turn: TIME * (1 + shifts[turn.process] * (turn.name == "unsteady")),
        cases("steady", "unsteady"),
    )

    assert worker.rounds_by_process("steady") == [2, 2, 2, 2]
    assert len(worker.rounds_by_process("unsteady")) > 6
    assert [turn.name for turn in worker.turns[:4]] == ["steady", "unsteady"] * 2
    for name in ("steady", "unsteady"):
        assert margin_percent(heard.body(name)) <= 2 and not heard.body(name)["warnings"]
        records.validate(records.document(records.specialization() | heard.body(name)))


def test_a_tighter_tolerance_takes_more_processes():
    counts = []
    for percent in (2, 1, 0.5):
        script = varying(random.Random(3), TIME, between=0.01)
        body = measure(script, cases("call", noise_tolerance_percent=percent))[0].body()
        assert margin_percent(body) <= percent
        counts.append(body["repeats"]["processes"])

    assert counts[0] < counts[1] < counts[2]


def test_scatter_within_a_process_is_met_with_rounds_and_not_with_processes():
    heard, worker = measure(varying(random.Random(0), TIME, within=0.03))

    assert margin_percent(heard.body()) <= 2
    assert len(worker.rounds_by_process("call")) <= 6 and max(worker.rounds_by_process("call")) == 16


def test_a_short_call_is_held_to_the_timers_own_limit():
    body = measure(varying(random.Random(0), 1 * US, between=0.025))[0].body()

    assert not body["noise_timeout"] and 2 < margin_percent(body) <= 5


@pytest.mark.parametrize(("between", "within"), [(0.008, 0.003), (0.012, 0.003), (0.016, 0.007)])
def test_the_interval_that_it_stops_on_holds_the_truth(between, within):
    """Spreads near the tolerance are the hard ones: a lucky first look can end the case."""
    held = 0
    for seed in range(300):
        body = measure(varying(random.Random(seed), TIME, between=between, within=within))[0].body()
        held += body["time_secs"]["ci95"][0] <= TIME <= body["time_secs"]["ci95"][1]

    assert held >= 282


def test_one_disturbed_round_moves_nothing():
    heard, _ = measure(lambda turn: TIME * (8 if turn.number == 3 else 1))

    assert heard.body()["time_secs"]["median"] == pytest.approx(TIME) and not heard.body()["noise_timeout"]


@pytest.mark.parametrize(
    ("spreads", "own", "cause"),
    [
        ({"between": 0.2}, 0.001, "process"),
        ({"within": 0.4}, 0.001, "placement"),
        ({"within": 0.4}, 0.4, "moment"),
    ],
)
def test_what_cannot_get_there_is_flagged_early_with_its_cause_and_what_would_pass(spreads, own, cause):
    def flagged(**settings):
        times = varying(random.Random(1), TIME, **spreads)
        heard, worker = measure(lambda turn: measured(abs(times(turn)), own=own), cases("call", **settings))
        return heard.body(), worker.clock()

    body, secs = flagged()

    message = warnings(body)["noise_timeout"]
    assert body["noise_timeout"] and cause in message and secs < 5
    percent, limit = map(float, re.search(r"-percent ([\d.]+), .*-secs ([\d.]+)", message).groups())
    assert margin_percent(body) < percent < 1.5 * margin_percent(body) and limit > 10


def test_no_case_goes_past_its_time_limit_by_more_than_a_process():
    heard, worker = measure(
        lambda turn: TIME * (1 + 0.03 * (turn.process % 3)), cases("call", noise_timeout_secs=2)
    )

    assert heard.body()["noise_timeout"] and worker.clock() < 3


def test_a_noisy_window_flags_nothing_where_the_interval_is_met():
    def script(turn):
        outcome = measured(TIME)
        outcome.body |= {"noise_timeout": True, "warnings": [{"code": "noise_timeout", "message": "Noisy."}]}
        return outcome

    body = measure(script)[0].body()

    assert not body["noise_timeout"] and not body["warnings"]


def test_every_later_round_moves_its_buffers_and_only_the_first_has_the_extra_passes():
    first, *later = [turn.job for turn in measure(lambda turn: TIME)[1].turns]

    assert (first.seed, first.extras, first.settings.batch_window_size) == (None, True, 10)
    assert len({job.seed for job in later} - {None}) == len(later)
    assert {(job.extras, job.settings.batch_window_size) for job in later} == {(False, 5)}


def test_a_later_round_that_hangs_is_not_given_the_whole_default_but_a_given_limit_holds():
    def limits(**settings):
        return {
            t.job.settings.timeout_secs
            for t in measure(lambda t: TIME, cases("call", **settings))[1].turns[1:]
        }

    assert limits() == {60} and limits(timeout_secs=300) == {300}


@pytest.mark.parametrize("settings", [{"repeat": 1}, {"launches": 100}, {"preset": "primbench"}])
def test_one_whole_measurement_stays_one(settings):
    heard, worker = measure(lambda turn: TIME, cases("call", **settings))

    (turn,) = worker.turns
    assert turn.job.settings == turn.job.case.settings and heard.body()["repeats"] is None


def test_repeat_takes_a_whole_measurement_in_each_process_and_any_failure_fails_it():
    def script(turn):
        return (
            Failed("It broke.") if (turn.name, turn.number) == ("b", 1) else TIME * [1, 3, 1.1][turn.number]
        )

    heard, worker = measure(script, cases("a", "b", repeat=3))

    assert worker.rounds_by_process("a") == [1, 1, 1] and all(turn.job.extras for turn in worker.turns)
    assert heard.body("a")["time_secs"]["median"] == 1.1 * TIME
    assert heard.outcomes["b"].error == "In process 2 of 3: It broke."


@pytest.mark.parametrize(("percent", "rounds"), [(50, 1), (20, 8)])
def test_only_a_very_loose_tolerance_is_met_by_one_round(percent, rounds):
    assert len(measure(lambda turn: TIME, cases("call", noise_tolerance_percent=percent))[1].turns) == rounds


def test_host_code_gets_a_new_python_each_time_and_the_gpus_cases_a_fork():
    _, worker = measure(lambda turn: TIME, [case("host", 0, "cpu"), case("kernel", 1)])

    assert worker.restarts == [False] * 3 + [True] * 3


def test_rounds_on_a_slowed_core_are_taken_again_and_left_out():
    def script(turn):
        factor = 1.7 if turn.number % 3 else 1
        return measured(factor * TIME, "cpu", calls={"reference_secs": factor * 40 * US})

    body = measure(script, cases("call", device="cpu"))[0].body()

    assert body["time_secs"]["median"] == pytest.approx(TIME) and not body["noise_timeout"]


def test_each_file_is_finished_before_the_next_begins():
    _, worker = measure(lambda turn: TIME, [case("a", 0), case("b", 1), case("c", 2, source="other.py")])

    assert "".join(turn.name for turn in worker.turns) == "ab" * 8 + "c" * 8


def test_a_long_run_finishes_results_as_it_goes():
    heard, worker = measure(lambda turn: measured(TIME, secs=0.2), cases(*map(str, range(120))))

    assert len(heard.outcomes) == 120 and len(worker.restarts) == 9
    assert max(t.now for t in worker.turns if t.name == "0") < min(
        t.now for t in worker.turns if t.name == "60"
    )


def test_what_compiles_at_length_in_each_process_stays_in_one_and_says_what_it_assumes():
    heard, worker = measure(lambda turn: measured(TIME, set_up_secs=0 if turn.here else 30))

    assert worker.rounds_by_process("call") == [4]
    assert heard.body()["time_secs"]["process_spread"] > 0 and not heard.body()["noise_timeout"]


def test_what_compiles_once_for_all_processes_moves_on():
    _, worker = measure(lambda turn: measured(TIME, set_up_secs=0 if turn.number else 8))

    assert worker.rounds_by_process("call") == [2, 2, 2, 2]


def test_a_costly_set_up_of_host_code_is_flagged_with_the_time_that_would_do():
    heard, worker = measure(lambda turn: measured(TIME, "cpu", set_up_secs=12), cases("call", device="cpu"))

    message = warnings(heard.body())["noise_timeout"]
    assert len(worker.turns) == 2 and "assumed" in message
    assert float(re.search(r"-secs (\d+)", message)[1]) > 48


def test_with_no_other_process_to_be_had_the_rounds_alone_are_held_to_the_tolerance():
    script = varying(random.Random(0), TIME, within=0.03)

    heard, worker = measure(script, cases("call", device="cpu"), is_replaceable=False)

    assert not worker.restarts and len(worker.turns) > 6 and not heard.body()["noise_timeout"]
    assert margin_percent(heard.body()) > 10  # What is assumed of other processes is still in the interval.


def test_a_case_that_spoils_its_process_goes_last_and_gets_one_round_in_each():
    def script(turn):
        return measured(TIME, needs_restart=turn.name == "spoils")

    heard, worker = measure(script, cases("spoils", "clean"))

    assert worker.rounds_by_process("spoils") == [1] * 4
    assert worker.rounds_by_process("clean") == [2] * 4 and len(heard.outcomes) == 2


@pytest.mark.parametrize("outcome", [Failed("Registered already."), Skipped("Registered already.")])
def test_one_that_cannot_run_twice_in_a_process_gets_one_round_in_each(outcome):
    heard, _ = measure(lambda turn: outcome if turn.here else TIME)

    (note,) = heard.notes
    assert "in round 2 (Registered already)" in note
    assert heard.body()["repeats"]["round_medians_secs"] == [[TIME]] * 4 and not heard.body()["warnings"]


def test_one_that_fails_in_a_fresh_process_too_gets_a_warning():
    heard, worker = measure(lambda turn: Failed("It broke.") if turn.number else TIME)

    assert len(worker.turns) == 3 and "It broke" in warnings(heard.body())["failed_round"]


def test_a_wrong_answer_in_a_later_round_fails_it():
    heard, worker = measure(lambda turn: Failed("The check failed.", is_wrong=True) if turn.number else TIME)

    assert len(worker.turns) == 2 and heard.outcomes["call"].error == "In round 2: The check failed."


def test_a_slow_spell_that_lasts_is_measured_and_neither_waited_out_nor_mixed_in():
    def script(turn):
        factor = 1.6 if turn.process else 1
        return measured(factor * TIME, "cpu", calls={"reference_secs": factor * 40e-6})

    heard, worker = measure(script, [case(device="cpu")])

    body = heard.body()
    assert len(worker.turns) < 16 and not body["warnings"]
    assert (body["time_secs"]["median"], body["calls"]["reference_secs"]) == pytest.approx(
        (1.6 * TIME, 64e-6)
    )


@pytest.mark.parametrize("flag", ["noise-timeout-secs", "noise-tolerance-percent"])
def test_the_setting_that_a_flagged_result_advises_mostly_passes(flag):
    rng, passed = random.Random(3), []
    while len(passed) < 10:
        first = measure(varying(rng, TIME, between=0.04, within=0.002), [case(noise_timeout_secs=2)])[
            0
        ].body()
        if first["noise_timeout"]:
            value = float(re.search(rf"{flag} ([\d.]*\d)", warnings(first)["noise_timeout"])[1])
            settings = {"noise_timeout_secs": 2, flag.replace("-", "_"): value}
            again = measure(varying(rng, TIME, between=0.04, within=0.002), [case(**settings)])[0].body()
            passed.append(not again["noise_timeout"])
    assert sum(passed) >= 8


def test_rounds_of_an_edited_file_are_not_mixed_in():
    def script(turn):
        edited = turn.process >= 2
        return measured(TIME * (1 + edited), code=LoadedCode(sources={"kernel.py": "ab"[edited]}))

    heard, _ = measure(script)

    assert heard.body()["time_secs"]["max"] == TIME and "kernel.py was edited" in heard.notes[0]
    assert heard.outcomes["call"].code.sources == {"kernel.py": "a"}


def test_a_band_that_was_not_reached_is_not_waited_for_again():
    heard, worker = measure(
        lambda turn: Failed("Too cold.", band_failed=True), cases("a", "b", min_gpu_temp=90)
    )

    assert len(worker.turns) == 1 and heard.outcomes["b"].error == "Too cold. Not tried again after a."


@pytest.mark.parametrize("ending", [KeyboardInterrupt, UsageError])
def test_an_early_end_keeps_the_rounds_so_far_and_marks_them(ending):
    seen = defaultdict(int)

    def script(turn):
        if turn.process == 2:
            raise ending
        seen[turn.name] += 1
        return TIME

    heard, worker = Heard(), ScriptedWorker(script)
    with pytest.raises(ending):
        run_experiment(PrecisePolicy(), [cases("a", "b")], [worker], heard, clock=worker.clock)

    for name in "ab":
        assert heard.body(name)["repeats"]["rounds"] == seen[name] == 4
        assert list(warnings(heard.body(name))) == ["unfinished"]
