"""The judge's policy against a scripted worker: who runs when, and in how many processes."""

from collections import Counter

import pytest

from adaptbench.errors import UsageError
from adaptbench.experiment.events import Finished
from adaptbench.experiment.judging import JudgingPolicy
from adaptbench.workers.jobs import Failed, Measured, NeedsCompile
from tests.support.scripted import US, ScriptedWorker, case, run


def judge(times, workloads=("a",), has_finals=True, **settings):
    """`times` has each candidate's microseconds, or a function from its turn to an outcome."""

    def script(turn):
        own = times[turn.job.case.meta["candidate"]]
        return NeedsCompile() if turn.job.may_defer else own(turn) if callable(own) else own * US

    names = [(candidate, workload) for candidate in times for workload in workloads]
    cases = [
        case(
            f"{candidate} {workload}", index, meta={"candidate": candidate, "workload": workload}, **settings
        )
        for index, (candidate, workload) in enumerate(names)
    ]
    worker = ScriptedWorker(script)
    heard = run(JudgingPolicy(has_finals=has_finals), [cases], worker)
    turns = [turn for turn in worker.turns if not turn.job.may_defer]
    owners = {(turn.process, turn.job.case.meta["candidate"]) for turn in turns}
    assert len(owners) == len({process for process, _ in owners})  # No two share a process.
    return heard, worker, Counter(name for _, name in owners)


def test_only_those_that_may_be_fastest_get_more_processes_and_the_others_are_finished_at_once():
    heard, worker, processes = judge({"reference": 100, "slow": 90, "quick": 50, "slower": 200})

    assert processes == {"reference": 4, "quick": 4, "slow": 1, "slower": 1}
    finished = [event.case.name for event in heard.events if isinstance(event, Finished)]
    assert finished == ["slow a", "slower a", "reference a", "quick a"]
    assert len(worker.compiled) == 1 and heard.body("quick a")["repeats"]["processes"] == 4


def test_finalists_go_on_while_they_are_not_told_apart_but_are_never_many():
    def scattered(turn):
        return (50 + 3 * (turn.number % 3)) * US

    _, _, processes = judge({"reference": 100} | dict.fromkeys("abcdef", scattered))

    assert sorted(processes.values()) == [1, 1, 4, 8, 8, 8, 8]
    assert set(judge({"reference": 100, "x": 50, "twin": 50})[2].values()) == {4}  # a tie that is precise


def test_repeat_gives_all_as_many_processes_and_a_lone_submission_has_one():
    assert set(judge({"reference": 100, "x": 90, "y": 50}, repeat=3)[2].values()) == {3}
    _, worker, processes = judge({"x": 90}, has_finals=False)
    assert (processes, worker.compiled) == ({"x": 1}, [])


@pytest.mark.parametrize("number", [0, 2])
def test_a_candidate_that_is_wrong_anywhere_or_at_any_time_has_no_time_at_all(number):
    def sometimes(turn):
        return Failed("Off.", fault="values") if (turn.name, turn.number) == ("x b", number) else 10 * US

    heard, _, _ = judge({"reference": 100, "x": sometimes, "y": 50}, workloads="abc")

    assert [heard.outcomes[f"x {workload}"].fault for workload in "abc"] == [None, "values", None]
    assert heard.outcomes["x a"].error == "It is out, by the workload b: Off."
    assert all(isinstance(heard.outcomes[f"y {workload}"], Measured) for workload in "abc")


def test_a_broken_problem_is_an_error_before_any_candidate_is_touched():
    def never(turn):
        raise AssertionError

    with pytest.raises(UsageError, match=r"its reference fails on the workload a\.\nNameError"):
        judge({"reference": lambda turn: Failed("NameError", fault="crash"), "x": never, "y": never})
