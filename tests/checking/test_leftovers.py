"""A call that changes its own inputs is timed on them as they were made."""

import itertools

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
    "list of NumPy's numbers": (list(VALUES), list.sort),
    "list of tuples": ([(value, "a") for value in VALUES.tolist()], list.sort),
    "text": (VALUES.astype("S10"), np.ndarray.sort),
    "bytes": (bytearray(range(200)), bytearray.reverse),
}


@pytest.mark.parametrize(
    ("kind", "given"),
    [*itertools.product(IN_PLACE, [None, "inputs"]), ("sort", "buffers"), ("table", "buffers")],
)
def test_every_timed_call_starts_from_the_users_values(measure, monkeypatch, kind, given):
    monkeypatch.setattr("adaptbench.backends.host.HostBackend.cache_bytes", lambda _: 2000)
    made, work = IN_PLACE[kind]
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


def test_an_output_whose_last_bits_vary_is_one_too(measure):
    out, rng = np.zeros(200), np.random.default_rng(0)

    result = measure(lambda: np.multiply(VALUES, 1 + 1e-15 * rng.standard_normal(200), out=out))

    assert np.allclose(out, VALUES) and not result.record["method"]["restored"]


def test_inputs_are_handed_back_though_each_call_changes_them_in_another_way(measure):
    x, rng = VALUES.copy(), np.random.default_rng(0)

    measure(lambda: rng.shuffle(x))
    measure(lambda: np.add(x, 1e-12 * rng.random(200), out=x))

    assert (x == VALUES).all()


def test_buffers_that_swap_places_both_get_the_first_ones_values(measure):
    x, other, seen = VALUES.copy(), np.zeros(200), []
    buffers = [x, other]

    def step():
        seen.append((buffers[0] == VALUES).all())
        np.multiply(buffers[0], 0.5, out=buffers[1])
        buffers.reverse()

    measure(step, launches=20)

    assert all(seen[WARM_UP:]) and (x == VALUES).all() and not other.any()


def test_of_a_large_array_only_the_part_that_changes_is_restored(measure, monkeypatch):
    cache, seen, sizes, write = np.ones((4, 500, 16)), set(), [], on_host.write
    monkeypatch.setattr(on_host, "write", lambda *given: (sizes.append(given[0].size), write(*given)))

    def update():
        seen.add(cache[:, 7].sum())
        cache[:, 7, 2:] *= 3

    measure(update, launches=50)

    assert sizes.count(4 * 14) > 50 and len(seen) == 2 and (cache == 1).all()


def test_an_array_that_counts_the_calls_goes_on_counting(measure):
    calls = np.zeros(1, int)

    assert not measure(lambda: np.add(calls, 1, out=calls)).record["method"]["restored"]
    assert calls == WARM_UP + 5


def test_a_call_that_needs_the_memory_of_our_copies_gets_it(measure):
    x, errors = np.zeros(1 << 18), [MemoryError()]

    def call():
        if errors:
            raise errors.pop()
        return x.sum()

    assert measure(call).seconds
    with pytest.raises(MemoryError):
        measure(lambda: x.sum() + np.empty(1 << 50))


class Lazy:
    """It fills its matrix when that is first needed."""

    def __init__(self):
        self.matrix, self.x, self.is_ready = np.zeros((9, 9)), VALUES[:9].copy(), False

    def solve(self, factor=1):
        if not self.is_ready:
            self.matrix[:], self.is_ready = 2 * np.eye(9), True
        return factor * np.linalg.solve(self.matrix, self.x)

    def halve(self):
        return self.x / 2


def test_such_a_table_survives_a_call_that_needs_it_a_rival_and_a_wrong_configuration(measure):
    alone, rivals, tuned = Lazy(), Lazy(), Lazy()
    keywords = {"device": "cpu", "launches": 5}

    measure(alone.solve)
    ab.compare({"a": rivals.halve, "b": rivals.solve}, reference=lambda x=rivals.x: x * 0.5, **keywords)
    found = ab.tune(
        lambda n: lambda: tuned.solve(n), {"n": [2, 1]}, reference=lambda x=tuned.x: x * 0.5, device="cpu"
    )

    assert found.best == {"n": 1} and all(each.matrix.trace() == 18 for each in (alone, rivals, tuned))


def test_new_inputs_of_a_comparison_are_restored_as_the_first_were():
    seen, lazily = [], {}

    def sort(values, x, out):
        seen.append(values[0] == VALUES[0])
        values.sort()
        np.negative(x, out=lazily.setdefault("workspace", np.zeros(200)))
        np.negative(x, out=out)

    def inputs():
        return VALUES.tolist(), np.random.default_rng(len(seen)).random(200), np.zeros(200)

    ranking = ab.compare(
        dict.fromkeys("ab", sort),
        inputs=inputs,
        check=lambda _, x, out: out == -x,
        device="cpu",
        noise_timeout_secs=0.1,
    )

    assert seen.count(False) == 2  # each one's second call
    assert all(result.record["checked"] for result in ranking.results.values())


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

        @host(noise_tolerance_percent=24)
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
    monkeypatch.setattr(Leftovers, "are_undone", True)
    monkeypatch.setattr(Leftovers, "restore", lambda *_: is_fresh.append(True))

    def call():
        fake_gpu.work(1e-6 * (1000 if is_fresh else leftovers_us))
        is_fresh.clear()

    result = ab.measure(call)

    assert result.seconds == pytest.approx(1e-3, rel=0.01)
    assert (result.loop_seconds is not None) == has_loop
