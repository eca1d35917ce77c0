"""ab.compare with inputs= and check=."""

import functools
import itertools

import numpy as np
import pytest

import adaptbench as ab
from adaptbench.checking.held import gpu_addresses_in
from adaptbench.frameworks.arrays import address_of

US = 1e-6


def placed(fake):
    """Inputs whose place makes a kernel up to 4% slower, and that kernel."""
    places = itertools.cycle([1.0, 1.04, 1.02])
    return lambda: (next(places),), lambda place: fake.work(100 * US * place)


def test_a_difference_that_own_arrays_could_explain_gets_no_verdict(fake_gpu):
    x, y = ab.cuda.empty(4), ab.cuda.empty(4)

    def kernel(array, us):
        fake_gpu.work(us * US)

    class Layer:
        def __init__(self, weights):
            self.parts = {"weights": [weights]}

        def forward(self):
            kernel(self.parts["weights"][0], 104)

    ranking = ab.compare(
        {
            "first": lambda: kernel(x, 100),
            "own": lambda: kernel(y, 104),
            "own, in an object": Layer(y).forward,
            "shared": functools.partial(kernel, x, 104),
            "shared, in an object": Layer(x).forward,
            "own, and far slower": lambda: kernel(y, 200),
        }
    )

    assert list(ranking.verdicts.values()) == ["same", *["inconclusive"] * 2, *["slower"] * 3]
    assert len(ranking.notes) == 2 and "own has arrays of its own" in repr(ranking)


def test_a_bound_kernels_arrays_and_named_globals_are_found(fake_gpu):
    x, y = ab.cuda.empty(4), ab.cuda.empty(4)
    kernel = ab.cuda.compile('extern "C" __global__ void work(float* x) {}', "work")
    names = {"x": x, "y": y}

    assert gpu_addresses_in(kernel.bind(x, grid=1, block=1)) == {address_of(x)}
    assert gpu_addresses_in(eval("lambda: [y for _ in range(2)]", names)) == {address_of(y)}


def test_shared_inputs_are_made_anew_and_one_kernel_twice_is_the_same(fake_gpu):
    make, kernel = placed(fake_gpu)
    seen = {"a": set(), "b": set()}

    ranking = ab.compare(
        {name: lambda x, s=s: (s.add(x), kernel(x)) for name, s in seen.items()}, inputs=make
    )

    assert (ranking.verdicts["b"], ranking.notes) == ("same", ())
    assert seen["a"] == seen["b"] == {1.0, 1.04, 1.02}


def test_the_graph_timer_captures_the_new_inputs(fake_gpu):
    launch = ab.cuda.compile('extern "C" __global__ void work() {}', "work").bind(grid=1, block=1)
    numbers, seen = itertools.count(), set()

    ab.compare(dict.fromkeys("ab", lambda x: (seen.add(x), launch())), inputs=numbers.__next__, timer="graph")

    assert len(seen) > 10


@pytest.mark.parametrize("wrong", ["first", "second"])
def test_a_rivals_answer_left_in_a_shared_buffer_does_not_pass_the_check(wrong):
    callables = dict.fromkeys(("first", "second"), lambda x, out: np.negative(x, out=out))

    with pytest.raises(ab.MeasurementError, match=f"The check failed for {wrong} after the first launch"):
        ab.compare(
            callables | {wrong: lambda x, out: None},
            inputs=lambda: (np.ones(4), np.zeros(4)),
            check=lambda x, out: out == -x,
            device="cpu",
        )


def test_right_answers_are_recorded_as_checked():
    ranking = ab.compare(
        dict.fromkeys("ab", lambda x, out: np.negative(x, out=out)),
        inputs=lambda: (np.ones(4), np.zeros(4)),
        check=lambda x, out: out == -x,
        device="cpu",
        launches=20,
    )

    assert [result.record["checked"] for result in ranking.results.values()] == [True, True]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"inputs": (1, 2)}, "inputs must be a function"),
        ({"inputs": tuple, "buffers": tuple}, "give one of them"),
    ],
)
def test_bad_inputs(keywords, message):
    with pytest.raises(ab.UsageError, match=message):
        ab.compare({"a": print, "b": print}, device="cpu", **keywords)
