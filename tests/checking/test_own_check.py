"""check=, and what shows that it is one on this callable's work."""

import itertools

import numpy as np
import pytest

import adaptbench as ab
from adaptbench.errors import WrongAnswer

X = np.random.default_rng(0).standard_normal(300)


@pytest.mark.parametrize("x", [X, (99 * X).astype(int), np.ones(300)])
@pytest.mark.parametrize("is_filled", [False, True])
def test_an_honest_callable_is_checked_whatever_its_buffer_held(doubt, x, is_filled):
    out = 2 * x * is_filled

    assert not doubt(lambda: np.add(x, x, out=out), check=lambda: out == 2 * x)
    assert (out == 2 * x).all()


@pytest.mark.parametrize("x", [X, (99 * X).astype(int)])
def test_a_buffer_that_is_mostly_an_earlier_answer_is_not_checked(doubt, x):
    out = 2 * x

    assert "only part" in doubt(lambda: np.add(x[:3], x[:3], out=out[:3]), check=lambda: out == 2 * x)


def test_a_part_that_is_no_output_can_be_set_in_reset(doubt):
    out, wanted = np.zeros(300), X * (np.arange(300) < 9)

    assert not doubt(
        lambda: np.copyto(out[:9], X[:9]), reset=lambda: out.fill(0), check=lambda: out == wanted
    )


@pytest.mark.parametrize("by", ["check", "reference"])
def test_a_configuration_cannot_live_on_the_answer_of_the_one_before(by):
    out = np.zeros(300)

    def make(count):
        return lambda: (np.negative(X[:count], out=out[:count]), out.copy())[1]

    judge = (lambda: out == -X) if by == "check" else (lambda: -X)
    found = ab.tune(make, {"count": [300, 3]}, device="cpu", **{by: judge})

    assert [(row["count"], row["status"]) for row in found.rows()] == [(300, "best"), (3, "failed")]


def test_a_check_that_looks_at_nothing(doubt):
    out = np.zeros(300)

    assert "would pass a wrong answer" in doubt(lambda: np.copyto(out, X), check=lambda: True)
    assert "would pass a wrong answer" in doubt(
        lambda: np.copyto(out, -X), check=lambda: out.shape == X.shape
    )


def test_a_check_that_makes_its_own_call_counts(doubt):
    out = np.zeros(300)

    assert not doubt(lambda: np.negative(X, out=out), check=lambda: np.negative(X, out=out) == -X)


def test_a_stored_answer_fails_and_a_copy_does_not(measure, doubt):
    out, answer, own = np.zeros(300), np.sin(X), X.copy()

    with pytest.raises(WrongAnswer, match="stored answer"):
        measure(lambda: np.copyto(out, answer), check=lambda: out == np.sin(X))
    assert not doubt(lambda: np.copyto(out, own), check=lambda: out == X)


def test_it_must_pass_on_new_inputs(measure):
    rng, first = np.random.default_rng(0), []

    def negate(x, out):
        first[:] = first or x.tolist()
        np.negative(first, out=out)

    with pytest.raises(WrongAnswer, match="new values"):
        measure(negate, inputs=lambda: (rng.random(9), np.zeros(9)), check=lambda x, out: out == -x)


def test_every_tenth_call_may_not_leave_the_answer_of_the_one_before(measure):
    out, calls = np.zeros(300), itertools.count(1)
    with pytest.raises(WrongAnswer, match="after the timed launches"):
        measure(lambda: next(calls) % 10 and np.negative(X, out=out), check=lambda: out == -X)


def test_a_callable_that_writes_nothing_is_not_checked_and_one_that_returns_its_answer_is(doubt):
    out, expected, kept = -X, -X, {}

    assert "wrote to none" in doubt(lambda: np.negative(X[:0], out=out[:0]), check=lambda: out == -X)
    assert not doubt(lambda: 0 - X, check=lambda: expected == 0 - X)
    assert not doubt(lambda: kept.update(y=0 - X), check=lambda: (kept["y"] == expected) & (X == X))
