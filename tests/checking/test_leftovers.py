"""A call that changes its own inputs is timed on them as they were made."""

import numpy as np
import pytest

import adaptbench as ab
from adaptbench.checking import on_host

VALUES = np.random.default_rng(0).standard_normal(200)
WARM_UP = 3


def insert(table):
    for key in range(1, 150):
        place = key * 7 % 200
        while table[place] not in (0, key):
            place = (place + 1) % 200
        table[place] = key


def visit(seen):
    if not seen[0]:
        seen[:] = True


def count_up(counter):
    counter[0] = max(counter[0], 5)


IN_PLACE = {
    "sort": (VALUES, np.ndarray.sort),
    "sort of whole numbers": ((1e6 * VALUES).astype(int), np.ndarray.sort),
    "decay": (VALUES, lambda x: np.multiply(x, 0.5, out=x)),
    "clamp": (VALUES, lambda x: np.maximum(x, 0, out=x)),
    "table": (np.zeros(200, int), insert),
    "flags": (np.zeros(200, bool), visit),
    "counter": (np.zeros(1, int), count_up),
    "read and clear": (VALUES, lambda x: (2 * x, x.fill(0))),
    "list": (VALUES.tolist(), list.sort),
    "bytes": (bytearray(range(200)), bytearray.reverse),
}


@pytest.mark.parametrize("kind", IN_PLACE)
@pytest.mark.parametrize("given", [None, "inputs", "buffers"])
def test_every_timed_call_starts_from_the_users_values(measure, monkeypatch, kind, given):
    monkeypatch.setattr("adaptbench.backends.host.HostBackend.cache_bytes", lambda _: 2000)
    made, work = IN_PLACE[kind]
    if given == "buffers" and (kind == "counter" or not isinstance(made, np.ndarray)):
        return pytest.skip("too small to rotate, or no array")
    x, seen = made.copy(), []

    def call(x):
        seen.append(np.array_equal(x, made))
        return work(x)

    result = (
        measure(call, launches=30, **{given: lambda: (made.copy(),)}) if given else measure(lambda: call(x))
    )

    assert result.record["method"]["restored"] and all(seen[WARM_UP:])
    assert np.array_equal(x, made)


def test_an_output_is_not_restored_and_keeps_its_answer(measure):
    out = np.zeros(200)

    assert not measure(lambda: np.negative(VALUES, out=out)).record["method"]["restored"]
    assert (out == -VALUES).all()


def test_an_output_that_varies_by_chance_keeps_its_last_answer(measure):
    out, rng = np.zeros(200), np.random.default_rng(0)

    measure(lambda: rng.random(out=out))

    assert out.all()


@pytest.mark.parametrize("table", [np.zeros(200), np.arange(900, 1100), [0.0] * 200])
@pytest.mark.parametrize("in_place_too", [False, True])
@pytest.mark.parametrize("checks", [False, True])
def test_a_table_that_the_first_call_fills_for_good_stays(measure, table, in_place_too, checks):
    table, x, is_filled = table.copy(), VALUES.copy(), []

    def gather():
        if not is_filled:
            table[:] = range(199, -1, -1)
            is_filled.append(True)
        return np.multiply(x[np.array(table, int)], 2, out=x if in_place_too else None)

    result = measure(gather, reference=(lambda: 2 * x[::-1]) if checks else None)

    assert list(table) == list(range(199, -1, -1))
    assert result.record["checked"] == checks and result.record["method"]["restored"] == in_place_too


def test_a_table_that_the_reference_fills_for_good_stays_and_its_other_changes_do_not(doubt):
    x, scales, is_filled = VALUES.copy(), np.zeros(200), []

    def reference():
        if not is_filled:
            is_filled.append(scales.fill(3))
        return np.multiply(x, scales, out=x) + 1

    assert not doubt(lambda: 3 * x + 1, reference=reference)
    assert (x == VALUES).all()


def test_a_call_that_cannot_run_on_its_leftovers(measure):
    a = np.full((9, 9), 4.0) + np.eye(9)

    def factor():
        a[:] = -np.linalg.cholesky(a)

    assert measure(factor).record["method"]["restored"]


def test_another_error_in_the_second_call_is_not_excused(measure):
    out, factors = np.zeros(200), iter([1, None, *[1] * 99])
    with pytest.raises(TypeError):
        measure(lambda: np.multiply(VALUES, next(factors), out=out))


def test_the_users_reset_comes_after_ours_and_needs_none_if_it_is_enough(measure):
    x, y, seen = VALUES.copy(), VALUES.copy(), []

    def sort_both():
        seen.append((x[0], y[0]))
        x.sort(), y.sort()

    assert not measure(x.sort, reset=lambda: np.copyto(x, VALUES)).record["method"]["restored"]
    measure(sort_both, reset=lambda: np.copyto(x, -VALUES))
    assert set(seen[WARM_UP:]) == {(-VALUES[0], VALUES[0])}


def test_it_can_be_turned_off(measure):
    x = np.zeros(200)

    assert not measure(lambda: np.add(x, 1, out=x), restore=False).record["method"]["restored"]
    assert (x == WARM_UP + 5).all()


def test_with_no_room_for_a_copy_it_fails_with_the_cure(measure, monkeypatch):
    monkeypatch.setattr(on_host, "free_bytes", lambda: 1 << 20)
    x, out = np.random.default_rng(0).random((2, 1 << 18))

    assert measure(lambda: np.negative(x, out=out)).seconds and (out == -x).all()
    with pytest.raises(ab.MeasurementError, match=r"its own leftovers.*reset="):
        measure(x.sort)


@pytest.mark.parametrize("with_inputs", [False, True])
def test_rivals_and_configurations_do_not_get_each_others_leftovers(with_inputs):
    x, seen = VALUES.copy(), []

    def read(x=x):
        seen.append((x == VALUES).all())

    rivals = {"sorts": lambda x=x: x.sort(), "reads": read}
    keywords = {"device": "cpu", "inputs": VALUES.copy if with_inputs else None}
    ab.compare(rivals, noise_timeout_secs=0.05, **keywords)
    ab.tune(lambda name: rivals[name], {"name": list(rivals)}, **keywords)

    assert all(seen) and (x == VALUES).all()


def test_every_round_of_a_run_starts_from_the_modules_values(project):
    project.write(
        """
        import numpy as np

        x = np.arange(100.0)[::-1].copy()

        @ab.benchmark(device="cpu", noise_timeout_secs=0.3)
        def sort(state):
            assert x[0] == 99
            state.run(x.sort, check=lambda: x[:-1] <= x[1:])
        """,
    )

    project.run(".", "--in-process")

    (result,) = project.record()["specializations"]
    assert result["checked"] and result["method"]["restored"] and result["repeats"]["rounds"] > 1
    assert "failed_round" not in [warning["code"] for warning in result["warnings"]]


def test_gradients_do_not_pile_up(measure, torch):
    layer, x, seen = torch.nn.Linear(8, 8), torch.ones(4, 8), []

    def step():
        seen.append(layer.bias.grad is None)
        layer(x).sum().backward()

    assert measure(step).record["method"]["restored"]
    assert all(seen[WARM_UP:]) and layer.bias.grad is None
    assert not measure(step, reset=layer.zero_grad).record["method"]["restored"]


@pytest.mark.parametrize(("leftovers_us", "has_loop"), [(900, True), (100, False)])
def test_a_loop_on_leftovers_is_given_only_if_they_do_not_matter(
    fake_gpu, monkeypatch, leftovers_us, has_loop
):
    from adaptbench.checking.leftovers import Leftovers

    is_fresh = []
    monkeypatch.setattr(Leftovers, "is_needed", True)
    monkeypatch.setattr(Leftovers, "restore", lambda *_: is_fresh.append(True))

    def call():
        fake_gpu.work(1e-6 * (1000 if is_fresh else leftovers_us))
        is_fresh.clear()

    result = ab.measure(call)

    assert result.seconds == pytest.approx(1e-3, rel=0.01)
    assert (result.loop_seconds is not None) == has_loop
