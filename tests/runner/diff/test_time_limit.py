import math

import pytest

from adaptbench.runner.diff.case import Case
from adaptbench.runner.diff.time_limit import TimeLimit
from adaptbench.runner.worker.messages import Item
from adaptbench.settings import Settings


def case(name, ratio):
    made = Case({"new": Item(0, name, {}, [], "cpu", None, Settings())}, 1, 1)
    made.evidence.add_pass([(1, ratio)])
    return made


@pytest.mark.parametrize(
    ("given", "passes", "now", "names", "deadline"),
    [
        (10, 1, 9, "steady changed", 10),
        (10, 1, 11, "", None),
        (None, 11, 1000, "steady changed", math.inf),
        (None, 12, 44, "steady changed", 45),
        (None, 12, 46, "changed", 135),
        (None, 12, 136, "", None),
        (1000, 200, 1, "", None),
    ],
)
def test_who_gets_another_pass(given, passes, now, names, deadline):
    moments = [0]
    limit = TimeLimit(given, 2, lambda: moments[-1])
    moments.append(now)
    cases, ends_at = limit.next_pass([case("steady", 1.005), case("changed", 1.05)], passes)
    assert [c.name for c in cases] == names.split() and (not cases or ends_at == deadline)
