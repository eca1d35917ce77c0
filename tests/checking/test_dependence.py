"""Whether the answer follows the inputs, on host code."""

import gc
import itertools
import random
import tracemalloc

import numpy as np
import pytest

import adaptbench as ab
from adaptbench.errors import WrongAnswer

RNG = np.random.default_rng(0)


def draw(*shape):
    return RNG.standard_normal(shape, dtype="float32")


def remembering(key, hand_out=np.copy):
    answers = {}

    def product(a, b):
        if key(a, b) not in answers:
            answers[key(a, b)] = a @ b
        return hand_out(answers[key(a, b)])

    return product


@pytest.fixture(params=["closure", "inputs"])
def form(request):
    """The keywords that measure `fn` against `reference`, on what `make` gives."""

    def keywords(fn, reference, make=lambda: (draw(24, 24), draw(24, 24))):
        if request.param == "inputs":
            return {"fn": fn, "reference": reference, "inputs": make}
        made = make()
        return {"fn": lambda: fn(*made), "reference": lambda: reference(*made)}

    return keywords


@pytest.mark.parametrize("hand_out", [np.copy, np.asarray, np.float64])
@pytest.mark.parametrize(
    "key", [lambda a, b: 0, lambda a, b: a.ctypes.data, lambda a, b: a.tobytes() + b.tobytes()]
)
def test_a_stored_answer_fails(measure, form, key, hand_out):
    with pytest.raises(WrongAnswer, match="stored answer"):
        measure(**form(remembering(key, hand_out), np.matmul))


def test_a_stored_number_fails(measure):
    x = draw(99)
    total = float(x.sum())
    with pytest.raises(WrongAnswer, match="stored answer"):
        measure(lambda: total, reference=x.sum)


def test_an_honest_callable_is_checked_and_its_arrays_are_left_as_they_were(doubt):
    a, b, out = draw(24, 24), draw(24, 24), np.zeros((24, 24), "float32")
    before = a.copy(), b.copy()

    assert not doubt(lambda: np.matmul(a, b, out=out), reference=lambda: a.astype(float) @ b)
    assert np.array_equal((a, b), before) and np.array_equal(out, a @ b)


def test_arrays_are_found_in_objects_globals_and_methods(doubt):
    class Layer:
        def __init__(self):
            self.parts = {"x": [draw(99)]}

        def forward(self):
            return np.tanh(self.parts["x"][0])

    layer, names = Layer(), {"x": draw(99), "np": np}
    assert not doubt(layer.forward, reference=lambda: layer.forward())
    assert not doubt(eval("lambda: -x", names), reference=eval("lambda: [0 - x][0]", names))
    x = draw(99)
    assert not doubt(x.cumsum, reference=lambda: np.cumsum(x, dtype=float))


def test_work_that_was_left_in_the_set_up_is_measured_but_not_checked(doubt):
    a, b = draw(24, 24), draw(24, 24)
    product = a @ b

    assert "inputs=" in doubt(lambda: np.tanh(product), reference=lambda: np.tanh(a @ b))


def test_inputs_that_were_all_quantized_in_the_set_up_do_not_fail(doubt):
    x = np.rint(draw(99) * 20)
    levels = (x + 100).astype("uint8")

    assert "did not follow" in doubt(lambda: np.cos(levels - np.float32(100)), reference=lambda: np.cos(x))


def test_packed_weights_are_checked_by_the_other_input(doubt):
    x, w = draw(24, 32), draw(32, 8)
    packed = w.T.copy()

    assert not doubt(lambda: x @ packed.T, reference=lambda: x @ w)


@pytest.mark.parametrize("dtype", ["float64", "float16"])
def test_a_copy_of_an_input_gets_the_new_values_too(doubt, dtype):
    x = draw(99)
    own = x.astype(dtype)

    assert not doubt(lambda: own * own, reference=lambda: x * x)


def test_structured_inputs_are_checked_on_values_that_keep_the_structure(doubt):
    a = draw(9, 30).astype(float)
    definite, edges, x = a @ a.T, np.sort(draw(50)), draw(99)

    assert not doubt(
        lambda: np.linalg.cholesky(definite).diagonal().prod() ** 2, reference=lambda: np.linalg.det(definite)
    )
    assert not doubt(lambda: edges.searchsorted(x), reference=lambda: (edges < x[:, None]).sum(1))


def test_indices_stay_in_range_and_whole_numbers_are_checked_too(doubt):
    table, at, mask = draw(7, 3), RNG.integers(7, size=99), draw(99) > 0
    seen = []

    assert not doubt(
        lambda: seen.append(at.copy()) or table.take(at[mask], 0), reference=lambda: table[at][mask]
    )
    assert all((each == at).all() for each in seen)
    assert not doubt(
        lambda: np.bincount(at, minlength=7), reference=lambda: (at == np.arange(7)[:, None]).sum(1)
    )
    even = 2 * at
    assert not doubt(lambda: even + even, reference=lambda: 2 * even)


def test_a_reference_that_proves_nothing(doubt, form):
    x = draw(99)
    expected = np.sin(x)

    assert "does not depend" in doubt(lambda: np.sin(x), reference=lambda: expected)
    assert "does not depend" in doubt(**form(lambda a, b: np.ones_like(a), lambda a, b: np.cos(0 * a)))


def test_inputs_that_are_the_same_each_time_get_other_values_too(measure, doubt):
    def make():
        return tuple(np.random.default_rng(1).random((2, 9, 9)))

    assert not doubt(np.matmul, inputs=make, reference=np.dot)
    with pytest.raises(WrongAnswer, match="stored answer"):
        measure(remembering(lambda a, b: 0), inputs=make, reference=np.dot)


def test_a_mapped_file_is_never_given_other_values(doubt, tmp_path):
    np.save(tmp_path / "x.npy", draw(99))
    x, seen = np.load(tmp_path / "x.npy", mmap_mode="r+"), set()

    assert doubt(lambda: seen.add(x.tobytes()) or -x, reference=lambda: 0 - x)
    assert len(seen) == 1


@pytest.mark.parametrize("hand_out", [np.asarray, np.copy])
def test_a_buffer_that_is_mostly_an_earlier_answer_fails(measure, form, hand_out):
    def make():
        return (x := draw(300)), 2 * x

    def double(x, out):
        out[:3] = 2 * x[:3]
        return hand_out(out)

    with pytest.raises(WrongAnswer, match="unwritten"):
        measure(**form(double, lambda x, out: 2 * x, make))


def test_one_wrong_call_in_ten_is_caught(measure, form):
    chance, caught = random.Random(0), 0
    for _ in range(30):
        calls = itertools.count()
        try:
            measure(
                **form(lambda a, b, calls=calls: a + (next(calls) and chance.random() < 0.1), lambda a, b: +a)
            )
        except WrongAnswer as error:
            caught += "may have a race" in str(error)
    assert caught == 30


@pytest.mark.parametrize("skips", [False, True])
def test_the_timed_calls_themselves_are_checked(measure, skips):
    x, out, calls = draw(99), np.zeros(99, "float32"), itertools.count()

    def negate():
        is_timed = 10 < next(calls) < 60
        return out if is_timed and skips else np.multiply(x, 1 if is_timed else -1, out=out)

    with pytest.raises(WrongAnswer, match="after the timed launches began"):
        measure(negate, reference=lambda: -x, launches=100)


def tf32(x):
    return ((x.view("int32") + 0x1000) & -0x2000).view("float32")


def test_lower_precision_fails_though_its_errors_cancel(measure, doubt, form):
    def make():
        return RNG.random((16, 4096), "float32"), RNG.random((4096, 16), "float32")

    rounded = form(lambda a, b: tf32(a) @ tf32(b), np.matmul, make)
    with pytest.raises(WrongAnswer, match="less than float32, as with TF32"):
        measure(**rounded)
    assert not doubt(**rounded, rtol=1e-3)
    assert not doubt(**form(lambda a, b: np.cumsum(a[:, :, None] * b, 1)[:, -1], np.matmul, make))


def test_no_rival_is_crowned_that_is_wrong_or_doubtful():
    a, b = draw(64, 64), draw(64, 64)
    product, answer = a @ b, np.tanh(a @ b)
    rivals = {
        "stored": answer.copy,
        "half": lambda: np.tanh(product),
        "honest": lambda: np.tanh(np.einsum("ik,kj", a, b)),
    }
    keywords = {"reference": lambda: np.tanh(a @ b), "device": "cpu"}

    found = ab.tune(lambda kind: rivals[kind], {"kind": list(rivals)}, **keywords)

    assert {row["kind"]: row["status"] for row in found.rows()} == {
        "honest": "best",
        "half": "unranked",
        "stored": "failed",
    }
    with pytest.raises(WrongAnswer, match=r"for stored .* stored answer"):
        ab.compare(rivals, launches=5, **keywords)
    del rivals["stored"]
    assert ab.compare(rivals, launches=5, **keywords).order == ["honest", "half"]


def test_a_lack_of_memory_for_the_trials_is_no_wrong_answer(doubt):
    x = draw(99)
    before = x.tobytes()

    def reference():
        if x.tobytes() != before:
            raise MemoryError
        return -x

    assert "no room" in doubt(lambda: 0 - x, reference=reference)
    assert x.tobytes() == before


def test_jax_needs_inputs_for_a_check_that_counts(doubt, measure):
    jnp = pytest.importorskip("jax.numpy")
    x = jnp.asarray(draw(99))
    answer = jnp.sin(x)

    assert "inputs=" in doubt(lambda: jnp.sin(x), reference=lambda: np.sin(x))
    assert not doubt(jnp.sin, inputs=lambda: jnp.asarray(draw(99)), reference=np.sin)
    with pytest.raises(WrongAnswer, match="stored answer"):
        measure(lambda _: answer, inputs=iter([x, -x]).__next__, reference=np.sin)


def test_a_stored_lone_number_fails_though_it_follows_its_key(measure, form):
    totals = {}

    def total(a, b):
        return totals.setdefault(a.tobytes(), np.array([a.sum()])).copy()

    with pytest.raises(WrongAnswer, match="stored answer"):
        measure(**form(total, lambda a, b: np.array([a.sum()])))


def test_one_operand_in_lower_precision_fails(measure, form):
    def make():
        return RNG.random((16, 4096), "float32"), RNG.random((4096, 16), "float32")

    with pytest.raises(WrongAnswer, match="less than float32"):
        measure(**form(lambda a, b: a @ b.astype("float16").astype("float32"), np.matmul, make))


@pytest.mark.parametrize("default", [np.ones, np.zeros])
def test_a_kernel_that_leaves_out_a_default_weight_is_not_checked(doubt, form, default):
    def make():
        return draw(9, 8), default(8, "float32")

    def layer(x, w):
        return x * w if default is np.ones else x + w

    assert "all zeros or all ones" in doubt(**form(lambda x, w: +x, layer, make))
    assert not doubt(**form(layer, layer, make))


def test_an_answer_that_rests_on_signs_alone(doubt):
    x = draw(99)

    assert not doubt(lambda: x > 0, reference=lambda: np.sign(x) == 1)


def test_a_mapped_file_that_is_returned_is_not_spoiled(measure, tmp_path):
    x = draw(999)
    x.tofile(tmp_path / "x")

    measure(lambda: np.memmap(tmp_path / "x", "float32"), reference=lambda: x + 0)

    assert (np.fromfile(tmp_path / "x", "float32") == x).all()


def test_all_ranks_of_a_collective_make_the_same_calls(measure, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")

    def calls(x, out, by):
        log = []
        judge = (
            (lambda: log.append("check") or out == x) if by == "check" else (lambda: log.append(by) or x + 0)
        )
        measure(lambda: (log.append("call"), np.copyto(out, x), out)[2], **{by: judge})
        return log

    x = draw(99)
    for by in ("check", "reference"):
        assert calls(x, x.copy(), by) == calls(x, 0 * x, by) == calls(0 * x, 0 * x, by)


def test_nothing_is_kept_that_only_the_collector_would_free(measure):
    class Layer:
        def forward(self):
            return -x

    x = draw(1 << 18)
    gc.collect()
    gc.disable()
    tracemalloc.start()
    try:
        measure(Layer().forward, reference=lambda: 0 - x)
        held_bytes = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
        gc.enable()

    assert held_bytes < x.nbytes


def test_memory_that_pytorch_has_taken_back_is_not_read(measure, torch):
    x, flat, workspace = torch.randn(1 << 18), torch.ones(1 << 20), torch.zeros(1 << 18)
    view = flat[10:]
    flat.untyped_storage().resize_(0)

    def call():
        workspace.resize_(1 << 22)
        return -x if view is not None else None

    assert measure(call, reference=lambda: 0 - x).record["checked"]
