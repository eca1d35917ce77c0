"""inputs=: the arrays that we own."""

import ctypes

import numpy as np
import pytest

import adaptbench as ab
from adaptbench.errors import WrongAnswer

RNG = np.random.default_rng(0)


def make():
    return RNG.random(100), {"out": np.zeros((10, 10), order="F")}


def poking(offset, calls_before=0):
    calls = iter(range(10**9))

    def negate(x, more):
        out = more["out"]
        if next(calls) >= calls_before:
            ctypes.c_double.from_address(out.ctypes.data + 8 * offset).value = 0
        return np.negative(x.reshape(10, 10), out=out)

    return negate


@pytest.mark.parametrize(
    ("offset", "where"), [(100, "past the end"), (600, "past the end"), (-1, "before the start")]
)
@pytest.mark.parametrize("calls_before", [0, 6])
def test_a_write_just_outside_an_array_fails_with_or_without_a_check(measure, offset, where, calls_before):
    with pytest.raises(WrongAnswer, match=rf"just {where} of inputs\(\)\[1\]\['out'\]"):
        measure(poking(offset, calls_before), inputs=make)


def test_only_the_rival_that_wrote_outside_is_blamed():
    rivals = {"inside": poking(99), "outside": poking(100, 4), "later": poking(0)}

    found = ab.tune(lambda name: rivals[name], {"name": list(rivals)}, inputs=make, device="cpu")

    assert [row["axis_name"] for row in found.rows() if row["status"] == "failed"] == ["outside"]
    with pytest.raises(WrongAnswer, match="for outside"):
        ab.compare(rivals | {"outside": poking(100, 9)}, inputs=make, device="cpu")


def test_moved_arrays_keep_their_values_strides_and_alignment(measure):
    made, seen = [], []

    def inputs():
        x = RNG.random(101)[1:].reshape(20, 5).T
        made.append((x.tolist(), x.strides, x.ctypes.data % 512))
        return x

    measure(lambda x: seen.append((x.tolist(), x.strides, x.ctypes.data % 512)), inputs=inputs)

    assert seen[0] == made[0]


def test_arrays_that_others_know_of_stay_where_they_are(doubt):
    out = np.zeros(100)

    def with_a_view():
        x = RNG.random(100)
        return x, x[::-1]

    def with_pointers():
        x, y = RNG.random(100), np.zeros(100)
        return x, y, np.array([x.ctypes.data, y.ctypes.data])

    def by_pointers(x, y, table):
        ctypes.memmove(int(table[1]), int(table[0]), 800)
        return y

    assert not doubt(np.negative, inputs=lambda: (RNG.random(100), out), check=lambda x, _: out == -x)
    assert not doubt(lambda x, back: x + back, inputs=with_a_view, reference=lambda x, _: x + x[::-1])
    assert not doubt(by_pointers, inputs=with_pointers, reference=lambda x, y, table: x)


def test_inputs_of_changing_shapes_and_plain_numbers(doubt):
    assert not doubt(np.cumsum, inputs=lambda: RNG.random(RNG.integers(9, 999)), reference=np.add.accumulate)
    assert not doubt(lambda n: n * n, inputs=iter(range(5, 99)).__next__, reference=lambda n: n**2)


def test_state_run_and_pytorch(torch):
    from adaptbench.measuring.execute import execute
    from adaptbench.settings import resolve

    def benchmark(state):
        state.run(
            lambda x: x.sin(),
            inputs=lambda: torch.randn(9, 4).T.requires_grad_(),
            reference=lambda x: (x.double() - torch.pi / 2).cos(),
            backward=True,
        )

    assert execute(benchmark, name="b", device="cpu", settings=resolve({"launches": 5}))["checked"]
