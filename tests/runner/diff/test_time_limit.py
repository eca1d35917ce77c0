import pytest
from adaptbench.analysis.sequential import Family
from adaptbench.runner.diff.case import Case
from adaptbench.runner.diff.time_limit import TimeLimit

from adaptbench.settings import Settings
from adaptbench.workers.messages import Item


@pytest.mark.parametrize(
    ("given", "passes", "now", "steady", "changed"),
    [
        (10, 1, 9, True, True),
        (10, 1, 11, False, False),
        (10, 0, 1000, True, True),
        (None, 11, 1000, True, True),
        (None, 12, 44, True, True),
        (None, 12, 46, False, True),
        (None, 12, 136, False, False),
        (1000, 200, 1, False, False),
    ],
)
def test_who_gets_another_round(given, passes, now, steady, changed):
    moments = [0]
    limit = TimeLimit(given, 2, lambda: moments[-1])
    moments.append(now)
    for ratio, allowed in ((1.005, steady), (1.05, changed)):
        case = Case({"new": Item(0, "work", {}, [], "cpu", None, Settings())}, Family(1, 1))
        for _ in range(passes):
            case.evidence.add_pass([(1, ratio)])
        assert limit.allows(case) == allowed


def test_a_case_that_could_hide_a_plain_change_gets_overtime():
    moments = [0]
    limit = TimeLimit(None, 1, lambda: moments[-1])
    moments.append(46)
    case = Case({"new": Item(0, "work", {}, [], "cpu", None, Settings())}, Family(1, 1))
    for ratio in (1.3, 1 / 1.3) * 6:
        case.evidence.add_pass([(1, ratio)])
    assert limit.allows(case)
