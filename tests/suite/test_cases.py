"""cases=: values that go together."""

import pytest

from adaptbench import UsageError
from tests.support.suites import call

SUITE = """
@ab.benchmark(
    cases=[dict(m=1, n=64), dict(m=8, n=64), dict(m=8, n=96)],
    axes={"impl": ["theirs", "ours"]},
    baseline={"impl": "theirs"},
)
def norm(state, m, n, impl): return m, n, impl
"""


def shapes(project, *axis):
    planned = project.plan(SUITE, axis=[*axis, "impl=ours"])
    return [call(item)[:2] for item in planned.cases]


def test_each_case_is_crossed_with_the_axes(project):
    items = project.plan(SUITE).cases
    assert [call(item) for item in items[:3]] == [(1, 64, "theirs"), (1, 64, "ours"), (8, 64, "theirs")]
    assert len(items) == 6
    assert items[5].name == "norm, impl: ours, m: 8, n: 96"
    assert items[5].meta == {"algo": "norm", "impl": "ours", "m": 8, "n": 96}
    assert items[5].baseline == items[4].name
    assert items[0].source.open().declared()[0].shape_axes == ("m", "n")


@pytest.mark.parametrize(
    ("axis", "wanted"),
    [
        (["m=8"], [(8, 64), (8, 96)]),
        (["m=2^3", "n=96"], [(8, 96)]),
        (["m=5"], [(5, 64), (5, 96)]),
        (["m=1,5"], [(1, 64), (5, 64), (5, 96)]),
        (["m=5", "n=7"], [(5, 7)]),
    ],
)
def test_the_axis_flag_picks_cases_and_tries_a_new_value_in_all(project, axis, wanted):
    assert shapes(project, *axis) == wanted


def test_values_that_no_case_has_together(project):
    with pytest.raises(UsageError, match="no case has those values together"):
        shapes(project, "m=1", "n=96")


def test_objects_of_one_name_are_told_apart(project):
    source = """
f, g = lambda: 1, lambda: 2
@ab.benchmark(cases=[dict(fn=f, n=1), dict(fn=g, n=1), dict(fn=f, n=2)])
def b(state, fn, n): return fn()
"""
    items = project.plan(source).cases
    assert [(item.meta["fn"], call(item)) for item in items] == [
        ("lambda#1", 1),
        ("lambda#2", 2),
        ("lambda#1", 1),
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("cases={'m': [1]}", "cases must be a list of dicts"),
        ("cases=3", "cases must be a list of dicts"),
        ("cases=[]", "from 1 to 100,000"),
        ("cases=[(1, 2)]", r"case 1 is \(1, 2\)"),
        ("cases=[dict(m=1, n=1), dict(m=2)]", "case 2 has m and the first has m, n"),
        ("cases=[dict(m=1, n=2), dict(n=2, m=1)]", "cases has m=1, n=2 twice"),
        ("cases=[dict(m=1)], axes={'m': [1]}", "both an axis and a key"),
        ("cases=[dict(algo=1)]", "cannot be called algo"),
        ("cases=[dict(mm=1)]", "no parameter for the axis mm"),
        ("cases=[dict(m=1, n=1), dict(m=2, n=2)], baseline={'m': 1}", "m=2, n=2 has no baseline"),
        ("case=[dict(m=1)]", "Did you mean cases"),
    ],
)
def test_bad_cases_are_explained(project, arguments, message):
    with pytest.raises(UsageError, match=message):
        project.plan(f"@ab.benchmark({arguments})\ndef f(state, m=0, n=0): pass")


def test_a_filter_written_for_primbench_matches_the_name_without_the_benchmark(project):
    source = "@ab.benchmark(axes={'type': ['long long', 'unsigned long long']})\ndef copy(state, type): pass"
    items = project.plan(source, filter="^type: long long$").cases
    assert [item.name for item in items] == ["copy, type: long long"]
