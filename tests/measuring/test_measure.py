"""`measure`, `compare` and State on host code, and `do_bench` on a fake GPU."""

import time
from types import SimpleNamespace

import numpy as np
import pytest

import adaptbench as ab
from adaptbench.measuring.execute import execute
from adaptbench.measuring.state import Skip
from adaptbench.settings import resolve

QUICK = {"device": "cpu", "launches": 20}


def run(benchmark, **settings):
    return execute(benchmark, name="b", device="cpu", settings=resolve({"launches": 20} | settings))


def test_host_results_are_labelled_and_have_no_gpu_figures(capsys):
    result = ab.measure(lambda: time.sleep(0.001), **QUICK)

    record = result.record
    assert result.seconds >= 0.001
    assert (record["device"], record["method"]["timer"]) == ("cpu", "host")
    assert record["elapsed_secs"]["gpu"] is record["telemetry"] is record["gpu"] is None
    assert capsys.readouterr() == ("", "")


def test_reset_comes_before_every_call():
    order = []

    ab.measure(lambda: order.append("call"), reset=lambda: order.append("reset"), **QUICK)

    assert order == ["reset", "call"] * 23


@pytest.mark.parametrize("verdict", [True, None, np.True_, np.ones(3, bool), (True, None)])
def test_checks_that_pass(verdict):
    assert ab.measure(int, check=lambda: verdict, **QUICK).record["checked"]


@pytest.mark.parametrize(
    "check",
    [
        lambda: False,
        lambda: 0,
        lambda: (True, False),
        lambda: [],
        lambda: np.array([True, False]),
        lambda: 1 / 0,
    ],
)
def test_checks_that_fail(check):
    with pytest.raises(ab.MeasurementError, match="The check failed after the first launch"):
        ab.measure(int, check=check, **QUICK)


def test_hooks_that_take_arguments_get_the_buffers_in_use():
    def add_one(x):
        x[0] += 1

    def reset(x):
        x[0] = 0

    result = ab.measure(
        add_one, buffers=lambda: np.empty(1 << 20), reset=reset, check=lambda x: x[0] == 1, **QUICK
    )

    assert result.record["method"]["cache"] == "rotate"
    assert result.record["method"]["buffer_sets"] >= 2


SHARED = np.zeros(8)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"fn": 3}, "must be a callable, not int"),
        ({"buffers": lambda: (SHARED[:],)}, "same ones twice"),
        ({"buffers": lambda: (1, 2)}, "returned none"),
        ({"noise_tolerance": 2}, "Did you mean noise_tolerance_percent"),
        ({"min_secs": float("nan")}, "min_secs must be a number of at least 0"),
        ({"min_gpu_temp": 60, "max_gpu_temp": 50}, "upside down"),
        ({"hot": True, "cache": "read"}, "contradicts"),
        ({"repeat": 2}, "applies to a whole run"),
        ({"device": "tpu"}, "device must be"),
        ({"stream": 0}, "makes no sense"),
    ],
)
def test_bad_arguments_are_explained(keywords, message):
    with pytest.raises(ab.UsageError, match=message):
        ab.measure(**{"fn": int} | QUICK | keywords)


def test_counts_give_throughput_from_the_median():
    def benchmark(state):
        state.set_items(np.int64(10))
        state.add_reads(30)
        state.add_reads(10)
        state.add_writes(40)
        state.add_flops(1e3, dtype=np.float16)
        state.run(int)

    body = run(benchmark)

    median = body["time_secs"]["median"]
    assert (body["bytes_per_second"], body["items_per_second"]) == (80 / median, 10 / median)
    assert (body["bytes_per_item"], body["flops_dtype"], body["ceiling"]) == (8, "float16", None)


@pytest.mark.parametrize("count", [-1, float("nan"), 1.5, "8", True, 1 << 70])
def test_a_bad_count_is_refused(count):
    with pytest.raises(ab.UsageError, match="add_reads takes"):
        run(lambda state: state.add_reads(count))


def test_the_seed_decides_the_data_and_skip_leaves_the_benchmark():
    def draw(state):
        try:
            state.skip(state.rng.integers(1 << 40))
        except Exception:
            state.run(int)

    def reason(**settings):
        with pytest.raises(Skip) as skip:
            run(draw, **settings)
        return str(skip.value)

    assert reason() == reason() != reason(seed=1)


@pytest.mark.parametrize(
    ("benchmark", "message"),
    [(lambda state: None, "nothing measured"), (lambda state: [state.run(int), state.run(int)], "twice")],
)
def test_a_benchmark_runs_exactly_once(benchmark, message):
    with pytest.raises(ab.MeasurementError, match=message):
        run(benchmark)


def test_compare_interleaves_and_ranks(fake_gpu):
    def work(name, secs):
        return lambda: fake_gpu.work(secs, name=name)

    ranking = ab.compare({"old": work("old", 2e-4), "new": work("new", 1e-4), "twin": work("twin", 2e-4)})

    assert (ranking.fastest, ranking.decided) == ("new", True)
    assert dict(ranking.verdicts) == {"old": "same", "new": "faster", "twin": "same"}
    assert ranking.ratios["new"] == pytest.approx(0.5)
    turns = [name for name in fake_gpu.log if name in ranking.results][-30:]
    assert len({tuple(turns[at : at + 3]) for at in range(0, 30, 3)}) > 1
    assert "0.500× (0.500 to 0.500)  faster" in repr(ranking)


@pytest.mark.parametrize("callables", [{}, {"a": int}, [int, int], {1: int, "1": int}])
def test_compare_needs_two_named_callables(callables):
    with pytest.raises(ab.UsageError, match="two or more"):
        ab.compare(callables, device="cpu")


def test_do_bench_has_tritons_shapes_in_milliseconds(fake_gpu):
    def bench(*args, **keywords):
        return ab.do_bench(lambda: fake_gpu.work(2e-4), *args, **keywords)

    assert [bench(), bench(25, 100, return_mode="median"), bench(quantiles=[0.5])] == pytest.approx([0.2] * 3)
    assert bench(quantiles=(0.5, 0.2, 0.8)) == pytest.approx([0.2] * 3)
    assert len(bench(return_mode="all")) >= 10
    assert type(bench(return_mode="min")) is float
    with pytest.raises(ab.UsageError, match="return_mode must be one of"):
        bench(return_mode="mode")


def test_do_bench_drops_gradients_and_is_not_silent_about_no_work(fake_gpu):
    tensor = SimpleNamespace(grad=1)

    with pytest.warns(RuntimeWarning, match="no_work"):
        ab.do_bench(lambda: None, grad_to_none=[tensor])

    assert tensor.grad is None


@pytest.mark.parametrize(("launches", "listed_each"), [(1280, True), (655_360, False)])
def test_output_batches_lists_each_launch_up_to_a_limit(launches, listed_each):
    batches = ab.measure(int, device="cpu", launches=launches, output_batches=True).record["batches"]

    assert (sum(len(batch["iterations_ms"]) for batch in batches) == launches) == listed_each
