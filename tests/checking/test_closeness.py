"""How far an answer may be off."""

import numpy as np
import pytest

import adaptbench as ab
from adaptbench.checking import dtypes
from adaptbench.checking.views import as_array, view_of
from adaptbench.errors import WrongAnswer

RNG = np.random.default_rng(0)
SCORES = RNG.standard_normal((64, 64))
ABOVE = np.triu(np.ones((64, 64)), 1)


@pytest.mark.parametrize(
    ("dtype", "mask"),
    [
        ("float32", -1e9 * ABOVE - 1e9 * (np.arange(64) > 50)),
        ("float32", -1e9 * ABOVE - 1e4 * (np.arange(64) > 50)),
        ("float32", -1e9 * (np.arange(64) > 0) + 0 * ABOVE),
        ("float16", -1e4 * ABOVE),
    ],
)
@pytest.mark.parametrize("exact", [False, True])
def test_masks_do_not_hide_the_scores(measure, doubt, dtype, mask, exact):
    scores, mask = SCORES.astype(dtype), mask.astype(dtype)

    def reference():
        return scores.astype(float) + mask if exact else scores + mask

    assert not doubt(lambda: scores + mask, reference=reference)
    with pytest.raises(WrongAnswer, match=r"first at \[0, 0\]"):
        measure(lambda: mask + 0, reference=reference)


def test_a_larger_mask_does_not_hide_a_smaller_one(measure):
    scores, large, small = SCORES.astype("float32"), -1e9 * ABOVE, -1e4 * ABOVE.T
    with pytest.raises(WrongAnswer, match=r"first at \[1, 0\]"):
        measure(lambda: np.float32(scores + large), reference=lambda: scores + large + small)


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        (lambda y: 1.003 * y, "too large by a steady 0.3%"),
        (lambda y: 0.997 * y, "too small by a steady 0.3%"),
        (lambda y: y + 0.003, "too high by a steady"),
    ],
)
def test_a_steady_bias_fails_inside_the_elements_tolerance(measure, doubt, wrong, words):
    keywords = {"fn": lambda: wrong(np.sinh(SCORES)).astype("float16"), "reference": lambda: np.sinh(SCORES)}
    with pytest.raises(WrongAnswer, match=f"{words}.* rounding cannot explain"):
        measure(**keywords)
    assert not doubt(**keywords, rtol=0.01)


def test_the_error_is_relative_and_a_narrower_output_is_shown(measure):
    x = 1e3 * SCORES.astype("float32")
    narrow, wide = (lambda: (x / 3).astype("float16")), (lambda: x / 3)

    result = measure(narrow, reference=wide)
    ranking = ab.compare({"wide": wide, "narrow": narrow}, reference=wide, device="cpu", launches=5)

    assert result.record["relative_error"] == pytest.approx(2e-4, rel=0.2)
    assert result.record["reference_error"] > 0.1
    assert "rel. error 2.0e-4, output float16" in repr(result)
    assert "narrow: returns float16" in repr(ranking) and "wide: returns" not in repr(ranking)
    assert [row["output_dtype"] for row in sorted(ranking.rows(), key=lambda row: row["name"])] == [
        "float16",
        None,
    ]


@pytest.mark.parametrize("with_inputs", [False, True])
def test_an_exact_kernel_passes_a_reference_that_is_not(measure, doubt, with_inputs):
    def make():
        return RNG.random((1 << 13, 4)).astype("float16") / 16

    def against_a_running_sum(fn):
        x = make()
        if with_inputs:
            return {"fn": fn, "reference": lambda x: x[:2048].cumsum(0), "inputs": make}
        return {"fn": lambda: fn(x), "reference": lambda: x[:2048].cumsum(0)}

    def exact(x):
        return x[:2048].cumsum(0, dtype=float).astype("float16")

    assert not doubt(**against_a_running_sum(exact))
    with pytest.raises(WrongAnswer):
        measure(**against_a_running_sum(lambda x: 2 * exact(x)))
    with pytest.raises(WrongAnswer):
        measure(**against_a_running_sum(exact), rtol=1e-3)


def test_what_cancels_keeps_the_errors_of_its_terms(doubt, measure):
    a = RNG.standard_normal((32, 32)).astype("float32")
    inverse, x = np.linalg.inv(a), (SCORES - SCORES.mean()).astype("float32")
    identity = a.astype(float) @ inverse

    assert not doubt(lambda: a @ inverse, reference=lambda: a.astype(float) @ inverse)
    assert measure(lambda: a @ inverse, reference=lambda: identity).record["reference_error"]
    assert not doubt(lambda: x.sum(0).sum(), reference=lambda: x.sum(dtype=float))


@pytest.mark.parametrize("name", ["float16", "float32", "float64"])
@pytest.mark.parametrize("how", [dtypes.shrunk, dtypes.lowered, dtypes.jittered, dtypes.hard_to_round])
def test_new_values_keep_zeros_signs_and_symmetry(name, how):
    x = (np.tril(np.triu(SCORES + SCORES.T, -9), 9)).astype(name)
    before, array = x.copy(), view_of(x.T)

    array.change(how(array.dtype))

    assert (x == x.T).all() and (np.sign(x) == np.sign(before)).all()
    assert (abs(x) <= 1.01 * abs(before)).all() and (abs(x) >= 0.49 * abs(before)).all()


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_every_value_of_a_float_that_numpy_lacks_is_read_rightly(torch, name):
    dtype = getattr(torch, name)
    bits = torch.arange(256**dtype.itemsize).to(torch.int16 if dtype.itemsize == 2 else torch.uint8)

    np.testing.assert_array_equal(as_array(bits.view(dtype)).values(), bits.view(dtype).float().numpy())


def test_a_second_opinion_is_asked_on_the_inputs_as_they_were_made(measure):
    x = SCORES.copy()
    with pytest.raises(WrongAnswer, match="after the first launch"):
        measure(lambda: np.multiply(x, 1.01, out=x) * 2, reference=lambda: 2 * x)
