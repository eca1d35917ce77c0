"""Which rounds a run takes, and where, on a scripted worker and a made-up clock."""

import math
from collections import Counter
from functools import partial
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from adaptbench.errors import UsageError
from adaptbench.runner import budget, host_wait, scheduler
from adaptbench.runner.rounds import PROCESSES, ROUNDS
from adaptbench.settings import resolve
from adaptbench.workers.limits import measuring_limit
from adaptbench.workers.messages import Attempt, Item
from tests.support.records import body


class Script:
    """A measurer and a recorder. A case is named by a letter, and may have:

    secs (each round's cost), first (what the first measures longer), once (its cost once in a process),
    device, settings, body (changes to its result), slowdown (the host's, given the time), glimpse (the
    reference loop's best) and then (given its round's number and the times it has run in this process,
    another Attempt).
    """

    def __init__(self, cases, start_secs, import_secs):
        self.cases, self.start_secs, self.import_secs = cases, start_secs, import_secs
        self.why_not_forked = None if start_secs < import_secs else "CUDA is initialized"
        self.secs, self.worker, self.ran = 0.0, 0, Counter()
        self.owed_secs = 0.0  # for the next worker's start
        self.events, self.results, self.limits = "", {}, []
        self.speeds_asked = []
        self.recorder = Mock(finish=self.finish)

    def attempt(self, item, listener, round_number, most_reference_secs):
        case, earlier = self.cases[item.name], self.ran[item.name]
        secs = case.get("secs", 0.01) + (0 if round_number else case.get("first", 0))
        secs += 0 if earlier else case.get("once", 0)
        self.secs += secs + self.owed_secs
        self.owed_secs = 0.0
        self.ran[item.name] += 1
        self.events += item.name
        self.speeds_asked.append(most_reference_secs)
        self.limits.append(measuring_limit(item.settings).secs)
        measuring = 0.01 + (0 if round_number else case.get("first", 0))
        measured = body(elapsed_secs={"host": measuring, "gpu": 0.001}, **case.get("body", {}))
        if "slowdown" in case:
            factor = case["slowdown"](self.secs)
            measured["device"], measured["calls"]["reference_secs"] = "cpu", 40e-6 * factor
            measured["time_secs"]["median"] *= factor
        other = case.get("then", lambda *_: None)(round_number, earlier)
        best_secs = case.get("glimpse") or measured["calls"].get("reference_secs")
        attempt = Attempt(
            measured,
            best_reference_secs=best_secs,
            worker=self.worker,
            secs=secs,
            needs_restart="restarts" in case,
        )
        if attempt.needs_restart:
            self.restart()
        return other or attempt

    def restart(self, mark="|"):
        self.events += mark
        self.owed_secs = self.import_secs if mark == "#" else self.start_secs
        self.worker, self.ran = self.worker + 1, Counter()

    def close(self):
        self.restart("#")

    def finish(self, slot, item, attempt):
        self.events += item.name.upper()
        self.results[item.name] = attempt

    def shape(self, name):
        repeats = self.results[name].body["repeats"]
        return (repeats["rounds"], repeats["processes"]) if repeats else (1, 1)


@pytest.fixture
def run(monkeypatch):
    def run(cases, start_secs=0.3, import_secs=3.0, start_up_secs=100.0, **flags):
        script = run.script = Script(cases, start_secs, import_secs)
        for module in (scheduler, budget, host_wait):
            monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: script.secs))
        items = (
            Item(i, name, {}, [], case.get("device", "gpu"), None, resolve(flags, case.get("settings", {})))
            for i, (name, case) in enumerate(cases.items())
        )
        scheduler.DeviceScheduler(0, script, script.recorder, resolve(flags), start_up_secs).work(items)
        return script

    return run


def test_cheap_cases_take_turns_in_several_processes(run):
    script = run({"a": {}, "b": {}})
    assert script.shape("a") == script.shape("b") == (ROUNDS, PROCESSES)
    assert script.events.replace("|", "") == "ab" * (ROUNDS - 1) + "aAbB"


def test_each_round_is_told_its_number(run):
    numbers = []
    run({"a": {"then": lambda number, earlier: numbers.append(number)}})
    assert numbers == list(range(ROUNDS))


@pytest.mark.parametrize("how", [{"start_secs": 3.0}, {"in_process": True}, {"isolate": True}])
def test_without_cheap_processes_the_rounds_share_one(run, how):
    script = run({"a": {}, "b": {}}, **how)
    assert script.shape("a") == script.shape("b") == (ROUNDS, 1)
    assert script.events.startswith("a" * ROUNDS) == ("isolate" in how)


def test_forks_that_turn_out_costly_are_tried_once(run):
    assert run({"a": {}}, start_secs=2.5).shape("a") == (ROUNDS, 2)
    assert run({name: {"once": 0.9} for name in "abc"}).shape("a") == (ROUNDS, 2)


def test_compiling_is_neither_taken_for_a_costly_set_up_nor_done_twice(run):
    script = run({"a": {}, "b": {"once": 20.0}})
    assert script.shape("a") == (ROUNDS, PROCESSES) and script.shape("b") == (ROUNDS, 1)


@pytest.mark.parametrize(
    ("case", "rounds"),
    [
        ({"secs": 0.15}, 4),
        ({"secs": 5.0}, 2),
        ({"secs": 60.0}, 1),
        ({"settings": {"launches": 5}}, 1),
        ({"settings": {"preset": "primbench"}}, 1),
        ({"settings": {"preset": "cutlass"}}, 1),
        ({"body": {"telemetry": {"settling_secs": 1.0}}}, 1),
        ({"body": {"time_secs": {"median": 0.2}}}, 1),
        ({"body": {"noise_timeout": True}}, 1),
        ({"restarts": True}, 3),
    ],
)
def test_a_costly_case_gets_fewer_rounds_and_its_neighbour_does_not(run, case, rounds):
    script = run({"a": {}, "b": case})
    assert script.shape("a")[0] == ROUNDS and script.shape("b")[0] == rounds


@pytest.mark.parametrize(("import_secs", "mark"), [(0.4, "#"), (3.0, "|")])
def test_host_code_is_imported_again_where_that_is_quick(run, import_secs, mark):
    events = run({"a": {"device": "cpu"}}, import_secs=import_secs).events
    assert events.replace("a", "") == mark * (PROCESSES - 1) + "A"


def sweep(count, **case):
    return {f"{number} ": case for number in range(count)}


@pytest.mark.parametrize("loading_secs", [0.0, 0.8])
def test_a_frameworks_import_pays_for_every_round(run, loading_secs):
    cases = sweep(25, secs=0.011, first=0.016) | {"a": {"once": loading_secs}}
    script = run(cases, start_secs=1.2 - loading_secs, import_secs=6.5, start_up_secs=7.7 - loading_secs)
    assert {script.shape(name) for name in cases} == {(ROUNDS, PROCESSES)}


@pytest.mark.parametrize(
    ("start_up_secs", "shape"), [(0.0, (3, 3)), (2.9, (4, 4)), (4.2, (5, 4)), (8.9, (ROUNDS, PROCESSES))]
)
def test_rounds_are_dropped_before_processes_to_keep_within_twice_the_time(run, start_up_secs, shape):
    cases = sweep(100, first=0.017)
    script = run(cases, start_up_secs=start_up_secs)
    assert {script.shape(name) for name in cases} == {shape}
    assert script.secs - 2.7 <= 2.7 + start_up_secs


def test_the_time_for_a_process_that_is_out_of_reach_goes_to_rounds(run):
    cases = sweep(26, secs=0.011, first=0.016)
    script = run(cases, start_secs=1.2, import_secs=2.5, start_up_secs=5.1)
    assert {script.shape(name) for name in cases} == {(6, 3)}


def test_the_start_up_pays_for_rounds_only_once(run):
    script = run(sweep(1000, first=0.017), start_up_secs=16.0)
    assert script.shape("0 ") == (ROUNDS, PROCESSES) and script.shape("900 ")[0] <= 4
    assert script.secs - 27 <= 27 + 16


@pytest.mark.parametrize("how", [{"start_secs": 3.0}, {"in_process": True}])
def test_in_one_process_there_are_three_rounds_at_least(run, how):
    assert run(sweep(100), start_up_secs=0.0, **how).shape("0 ") == (3, 1)


def test_a_tiny_suite_gets_a_second(run):
    assert run({"a": {}}, start_secs=0.1, start_up_secs=0.0).shape("a") == (ROUNDS, PROCESSES)


@pytest.mark.parametrize(("start_up_secs", "shape"), [(0.0, (1, 1)), (5.0, (3, 3))])
def test_a_case_that_changes_its_worker_gets_three_workers_or_one(run, start_up_secs, shape):
    assert run({"a": {"restarts": True}}, start_secs=1.2, start_up_secs=start_up_secs).shape("a") == shape


def test_a_long_run_finishes_results_as_it_goes(run):
    events = run({name: {"once": 3.0} for name in "abc"}).events
    assert events.index("b") < events.index("A") < events.index("B") < events.index("c")


@pytest.mark.parametrize(("device", "events"), [("gpu", "ab|aAbB|c|cC|"), ("cpu", "ab#aAbB|c#cC|")])
def test_so_does_a_repeated_one(run, device, events):
    case = {"secs": 6.0, "device": device}
    assert run(dict.fromkeys("abc", case), start_secs=1.0, import_secs=1.0, repeat=2).events == events


def test_one_repeat_is_one_round_in_one_worker(run):
    assert run({"a": {}, "b": {}}, repeat=1).events == "aAbB"


@pytest.mark.parametrize("ending", [KeyboardInterrupt, UsageError])
def test_an_early_end_keeps_the_rounds_so_far(run, ending):
    def then(number, earlier):
        if number == 2:
            raise ending("stop")

    with pytest.raises(ending):
        run({"a": {}, "b": {"then": then}})
    assert (run.script.shape("a")[0], run.script.shape("b")[0]) == (3, 2)


@pytest.mark.parametrize(
    ("then", "warnings"),
    [
        (lambda number, earlier: earlier and Attempt(error="It is registered already."), []),
        (lambda number, earlier: number and Attempt(skip_reason="No more."), []),
        (lambda number, earlier: number and Attempt(error="The check failed."), ["failed_round"]),
    ],
)
def test_a_later_rounds_setback_is_told_but_fails_nothing(run, then, warnings):
    script = run({"a": {"then": then}, "b": {}})
    assert script.shape("a") == (1, 1) and script.shape("b")[0] == ROUNDS
    assert [warning["code"] for warning in script.results["a"].body["warnings"]] == warnings
    assert script.recorder.note_setback.called != bool(warnings)


def test_a_later_round_that_hangs_is_not_given_the_whole_default(run):
    first, *later = run({"a": {}}).limits
    assert max(later) < first
    assert set(run({"a": {}}, timeout_secs=200.0).limits) == {200.0}


def host(slow_until=0.0, slowdown=1.7, **more):
    return {"device": "cpu", "slowdown": lambda secs: slowdown if secs < slow_until else 1.0} | more


def notes(script):
    return [call.args[0] for call in script.recorder.write.call_args_list]


@pytest.fixture
def known(run, monkeypatch, tmp_path):
    """Runs on a machine whose full speed an earlier run has met."""
    monkeypatch.delenv("ADAPTBENCH_NO_HOST_WAIT")
    monkeypatch.setenv("ADAPTBENCH_CACHE_DIR", str(tmp_path))
    run({"a": host()})
    return partial(run, in_process=True)


def test_a_quiet_host_is_not_waited_for(known):
    script = known({"a": host(math.inf, 1.15)})
    assert script.events == "a" * ROUNDS + "A" and not notes(script)


@pytest.mark.parametrize("more", [{}, {"body": {"noise_timeout": True}}])
def test_host_code_goes_on_until_it_meets_the_full_speed(known, more):
    script = known({"a": host(4.0, **more), "b": host(2.0)})
    assert 4.0 <= script.secs < 4.1 and not notes(script)
    for name in "ab":
        assert script.results[name].body["calls"]["reference_secs"] == 40e-6
        assert script.shape(name)[0] <= ROUNDS + 1


def test_a_glimpse_of_the_full_speed_is_waited_for_by_the_extra_rounds_alone(known):
    script = known({"a": host(1.0, glimpse=32e-6)})
    assert script.speeds_asked[:ROUNDS] == [None] * ROUNDS
    assert script.speeds_asked[ROUNDS:] and set(script.speeds_asked[ROUNDS:]) == {1.3 * 32e-6}


@pytest.mark.parametrize(("slow_until", "waits"), [(0.0, False), (0.03, True)])
def test_an_unsteady_round_is_enough_only_on_a_quiet_host(known, slow_until, waits):
    unsteady = {"time_secs": {"median": 1e-3, "q1": 0.8e-3, "ci95": [0.8e-3, 1.2e-3]}}
    assert (known({"a": host(slow_until, body=unsteady)}).secs > 10) == waits


def test_one_wait_serves_the_whole_run_and_the_user_is_told(known):
    script = known({name: host(math.inf) for name in "abc"}, in_process=False, isolate=True)
    assert script.secs == pytest.approx(10 + 3 * ROUNDS * 0.01, abs=0.05)
    assert [note[0] for note in notes(script) if "1.7 times its best" in note] == list("abc")
    assert not any(result.body["warnings"] for result in script.results.values())


def test_a_speed_that_is_never_met_again_is_forgotten(known):
    waited = [known({"a": host(math.inf)}, noise_timeout_secs=1).secs > 1 for _ in range(12)]
    assert waited == [True] * 10 + [False] * 2


@pytest.mark.parametrize(("name", "value"), [("cpu_name", lambda: "another"), ("sys.version", "4.0")])
def test_another_cpu_or_python_starts_afresh(known, monkeypatch, name, value):
    monkeypatch.setattr(f"adaptbench.runner.full_speed.{name}", value)
    assert known({"a": host(math.inf)}).secs < 1
    assert known({"a": host(math.inf), "b": host()}).secs > 10  # but this run's own best counts


@pytest.mark.parametrize("more", [{"settings": {"launches": 5}}, {"secs": 2.0}, {"settings": {"repeat": 1}}])
def test_costly_or_counted_rounds_are_not_added(known, more):
    flags = more.get("settings", {})
    slow, quiet = (known({"a": host(until, **more)}, **flags) for until in (math.inf, 0.0))
    assert slow.events == quiet.events


def test_the_wait_changes_nothing_for_the_gpu(known):
    def gpu_events(slow_until):
        cases = {"a": host(slow_until)} | {name: {"secs": 0.06, "first": 1.0} for name in "bcdefghijklm"}
        return known(cases, start_up_secs=0.0, in_process=False).events.replace("a", "").replace("A", "")

    assert gpu_events(math.inf) == gpu_events(0.0)


def test_a_failure_or_an_interrupt_during_the_wait_loses_nothing(known, run):
    def then(outcome):
        return lambda number, earlier: outcome() if number >= ROUNDS else None

    script = known({"a": host(math.inf, then=then(lambda: Attempt(error="no")))})
    assert script.shape("a")[0] == ROUNDS and script.recorder.note_setback.call_count == 1
    with pytest.raises(KeyboardInterrupt):
        known({"a": host(math.inf, then=then(Mock(side_effect=KeyboardInterrupt))), "b": host(math.inf)})
    assert run.script.events.endswith("AB")
