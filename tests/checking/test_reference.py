"""reference=, on host code."""

from copy import deepcopy
from itertools import count

import numpy as np
import pytest

import adaptbench as ab
from adaptbench.errors import WrongAnswer

QUICK = {"device": "cpu", "launches": 5}
X = np.random.default_rng(0).standard_normal(1000).astype("float32")
MASKED = np.where(X > 0, X, np.float32(-1e9))


def error_of(fn, reference, **keywords):
    return ab.measure(fn, reference=reference, **QUICK, **keywords).record["reference_error"]


@pytest.mark.parametrize(
    ("got", "wanted", "error"),
    [
        (3, 3, 0),
        (1 << 80, 1 << 80, 0),
        pytest.param(1 << 2000, 1 << 2000, 0, id="past-floats"),
        (True, np.True_, 0),
        (1.0 + 1e-6, 1.0, 1e-6),
        (1j, 1j, 0),
        (X, X + 0j, 0),
        (X + 1e-6j, X, 1e-6),
        (X + np.float32(1e-5), X, 1e-5),
        (X.astype("float16"), X.astype("float64"), 1e-3),
        (np.array([-np.inf, 1]), np.array([-np.inf, 1]), 0),
        (np.zeros((0, 3)), np.zeros((0, 3)), 0),
        ((X, None, [2, {"k": X > 0}]), (X, None, [2, {"k": X > 0}]), 0),
    ],
)
def test_right_answers_pass_and_the_largest_error_is_recorded(got, wanted, error):
    assert error_of(lambda: deepcopy(got), lambda: wanted) == pytest.approx(error, rel=0.1)


@pytest.mark.parametrize(
    ("got", "wanted", "message"),
    [
        (0 * X, 1e-12 * X, "differs from the reference in"),
        (np.zeros(9, "float16"), np.full(9, 1e-9), "in 9 of 9 elements"),
        (0.0, 1e-30, "0 where the reference has 1e-30"),
        (np.where(X[7] == X, np.nan, X), X, r"in 1 of 1,000 elements, first at \[7\]: nan"),
        (np.nan, np.nan, "NaN never passes"),
        (np.array([1e300]), np.array([np.inf]), "where the reference has inf"),
        (np.array([np.inf]), np.array([1.0]), "inf where"),
        (X[None], X, r"shape \(1, 1000\), and the reference's has \(1000,\)"),
        (np.minimum(MASKED, 0), MASKED, "differs"),
        (X.astype("float16").astype("float32"), X, "with rtol=0.00012"),
        ((1 << 60) + 2, 1 << 60, "differs"),
        ((1 << 80) + 1, 1 << 80, "The largest error is 1"),
        pytest.param(0, 1 << 2000, "0 where", id="past-floats"),
        (np.zeros(4), np.array([1, 1.5, 1.6, 1.7]) * 1e308, "in 4 of 4"),
        (3, 2, "3 where the reference has 2. The largest"),  # A number cannot have been left unwritten.
        (np.array([1], "uint8"), np.array([3], "uint8"), "largest error is 2"),
        ((X, X), (X, -X), r"output\[1\] differs"),
        ((X, X), X, r"returned output\[0\] to output\[1\], and the reference one value"),
        (None, X, "returned nothing"),
        ("text", X, "returned a str"),
    ],
)
def test_wrong_answers_fail(got, wanted, message):
    with pytest.raises(WrongAnswer, match=f"after the first launch: .*{message}"):
        error_of(lambda: got.copy() if hasattr(got, "copy") else got, lambda: wanted)


def test_tolerances_can_be_set():
    assert error_of(lambda: 1.25, lambda: 1.0, atol=0.25) == 0.25
    assert error_of(lambda: 1.25, lambda: 1.0, rtol=0.25) == 0.25
    assert error_of(lambda: 11, lambda: 10, atol=1) == 1
    with pytest.raises(WrongAnswer):
        error_of(lambda: np.nextafter(X, 9), lambda: X, rtol=0)


def test_an_answer_that_goes_wrong_during_the_timing():
    calls = count()
    with pytest.raises(WrongAnswer, match="after the timed launches"):
        error_of(lambda: next(calls) > 8, lambda: False)


@pytest.mark.parametrize("dtype", ["float32", "int32", "bool"])
@pytest.mark.parametrize("tolerance", [{}, {"atol": 0.9}])
def test_an_earlier_right_answer_in_the_output_buffer_does_not_pass(dtype, tolerance):
    x, out = (X * 9).astype(dtype), np.empty(1000, dtype)

    def copy(n):
        out[:n] = x[:n]
        return out

    assert error_of(lambda: copy(1000), lambda: x, **tolerance) == 0
    with pytest.raises(WrongAnswer, match="in 1 of 1,000 elements"):
        error_of(lambda: copy(999), lambda: x, **tolerance)
    assert (out == x).all()


def test_an_earlier_right_answer_in_recycled_memory_does_not_pass():
    blocks, turns = [X.copy(), X.copy()], count()
    with pytest.raises(WrongAnswer, match="unwritten"):
        error_of(lambda: blocks[next(turns) % 2], lambda: X)


def test_a_reference_that_answers_in_the_same_buffer():
    out = np.empty_like(X)
    with pytest.raises(WrongAnswer):
        error_of(lambda: out, lambda: np.negative(X, out=out))


def test_a_callable_that_spoils_the_input_cannot_bend_the_reference():
    x, out = X.copy(), -X
    with pytest.raises(WrongAnswer):
        error_of(lambda: (x.fill(0), out)[1], lambda: -x)


def test_work_in_place_and_views_of_inputs_pass_and_keep_their_inputs():
    x = X.copy()
    assert error_of(lambda: np.multiply(x, 2, out=x), lambda: 2 * x, reset=lambda: np.copyto(x, X)) == 0
    x = X.copy()
    assert error_of(lambda: (x[::2], -x), lambda: (x[::2], -x)) == 0
    assert (x == X).all()
    assert error_of(lambda: np.abs(x, out=x), lambda: abs(x)) == 0


def test_an_input_among_the_outputs_does_not_excuse_a_stale_one():
    x, out = X.copy(), -X
    with pytest.raises(WrongAnswer, match=r"output\[1\]"):
        error_of(lambda: (x, out), lambda: (x, -x))
    assert (x == X).all() and (out == -X).all()


def test_the_reference_is_given_the_buffers():
    rng = np.random.default_rng(0)
    assert error_of(lambda x: -x, np.negative, buffers=lambda: rng.random(1 << 20), hot=True) == 0


def test_it_goes_with_a_check():
    with pytest.raises(WrongAnswer):
        error_of(int, int, check=lambda: False)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"reference": X}, "reference must be a callable"),
        ({"reference": lambda: None}, "The reference returned nothing"),
        ({"rtol": 0.1}, "tolerance of reference="),
        ({"reference": int, "atol": -1}, "atol must be a number of at least 0"),
    ],
)
def test_bad_usage(keywords, message):
    with pytest.raises(ab.UsageError, match=message):
        ab.measure(int, **QUICK, **keywords)


def test_compare_asks_the_reference_once_for_all_and_names_the_wrong_callable():
    out, asked = np.empty_like(X), []
    rivals = {"a": lambda: np.negative(X, out=out), "b": lambda: 0 - X}
    ranking = ab.compare(rivals, reference=lambda: asked.append(1) or -X, **QUICK)
    assert [result.record["reference_error"] for result in ranking.results.values()] == [0, 0]
    assert asked == [1, 1]  # on the values as they are, and on others
    with pytest.raises(WrongAnswer, match="for idle after"):
        ab.compare(rivals | {"idle": lambda: out}, reference=lambda: -X, **QUICK)


def test_compare_checks_on_inputs_that_are_made_anew():
    rng = np.random.default_rng(0)
    rivals = {"a": np.negative, "b": lambda x: 0 - x}
    ranking = ab.compare(rivals, inputs=lambda: rng.random(9), reference=lambda x: -x, **QUICK)
    assert ranking.results["b"].record["reference_error"] == 0


def test_compare_names_a_callable_that_is_invalid_or_raises():
    with pytest.raises(ab.UsageError, match=r"^b: fn must be a callable"):
        ab.compare({"a": int, "b": 3}, **QUICK)
    for good_calls in (0, 5):
        with pytest.raises(IndexError) as raised:
            ab.compare({"a": int, "b": ([0] * good_calls).pop}, **QUICK)
        assert raised.value.__notes__ == ["adaptbench.compare was measuring 'b'."]


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16"])
def test_pytorch_rounding_passes_and_a_lost_slice_does_not(dtype):
    torch = pytest.importorskip("torch")
    a, b = torch.randn(2, 64, 512, generator=torch.Generator().manual_seed(0)).to(getattr(torch, dtype))
    a.requires_grad_()

    def exact():
        return a.double() @ b.double().T

    assert error_of(lambda: a[:, :256] @ b.T[:256] + a[:, 256:] @ b.T[256:], exact) > 0
    assert error_of(lambda: a @ b.T, lambda: exact().detach().numpy()) >= 0
    with pytest.raises(WrongAnswer):
        error_of(lambda: a[:, :-2] @ b.T[:-2], exact)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float8_e4m3fn"])
def test_jax_arrays(dtype):
    jnp = pytest.importorskip("jax.numpy")
    x = jnp.asarray(X).astype(dtype)
    assert error_of(lambda: (-x, x[0]), lambda: (-X.astype("float64"), x[0])) < 0.3
    with pytest.raises(WrongAnswer):
        error_of(lambda: 0 * x, lambda: x)


@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn", "complex64", "int8", "uint32", "bool"])
def test_a_stale_pytorch_buffer(dtype):
    torch = pytest.importorskip("torch")
    with torch.inference_mode():
        x = torch.arange(8).to(getattr(torch, dtype))
        out = x.clone()
    with pytest.raises(WrongAnswer, match=r"in 8 of 8 elements|in 16 of 16 real and imaginary"):
        error_of(lambda: out, lambda: x)
    assert error_of(x.clone, lambda: x) == 0


def test_rounded_inputs_are_caught_where_a_mean_hides_the_error(measure):
    x = np.random.default_rng(0).random(300, dtype=np.float32)

    def loss(values):
        return np.float32(30) + np.sin(values).mean(keepdims=True)

    def rounded():
        return loss((x.view(np.uint32) & 0xFFFF0000).view(np.float32))

    with pytest.raises(ab.MeasurementError, match="stays the same where its inputs' last bits change"):
        measure(rounded, reference=lambda: loss(x))


def test_a_second_opinion_leaves_a_modules_state_in_its_dtype(measure, torch):
    class Keeps(torch.nn.Module):
        def forward(self, x):
            self.kept = x * 2
            return self.kept

    model = Keeps()
    with pytest.raises(ab.MeasurementError, match="differs"):
        measure(lambda x: x * 3, inputs=lambda: (torch.rand(9),), reference=model)
    assert model.kept.dtype == torch.float32
