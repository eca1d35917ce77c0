import pytest

import adaptbench as ab
from adaptbench.backends.cuda.timing.cupti import Activity, between_marks, readable
from adaptbench.backends.cuda.timing.cupti_timer import _by_name, _span_secs


def test_a_call_spans_its_first_start_to_its_last_end_between_our_marks():
    activities = [
        Activity(0, 40, "adaptbench_sweep"),
        Activity(41, 50, "adaptbench_gate"),
        Activity(1000, 9000, "long"),
        Activity(2000, 3000, "short"),
        Activity(4000, 5000, "short"),
        Activity(9100, 9200, "adaptbench_mark"),
        Activity(9300, 9400, "the user's reset"),
        Activity(9500, 9600, "adaptbench_gate"),
        Activity(9700, 9800, "adaptbench_mark"),
    ]

    busy, idle = between_marks(activities)

    assert (_span_secs(busy), _span_secs(idle)) == (8e-6, 0)
    assert _by_name(busy, span=1) == {"long": (1, 8e-6), "short": (2, 2e-6)}


def test_kernel_names_are_demangled():
    assert readable(b"_Z4spiny") == "spin(unsigned long long)"
    assert readable(b"_Znonsense") == "_Znonsense"


def test_the_timer_gives_the_span_and_each_kernel_on_any_stream(fake_gpu):
    def launch():
        fake_gpu.work(20e-6, name="first")
        fake_gpu.work(10e-6, name="second")
        fake_gpu.work(50e-6, stream=7, name="beside")

    result = ab.measure(launch, timer="cupti")

    assert (result.seconds, result.warnings) == (pytest.approx(50e-6, rel=0.01), [])
    kernels = {kernel["name"]: kernel["time_secs"] for kernel in result.record["kernels"]}
    assert kernels == pytest.approx({"first": 20e-6, "second": 10e-6, "beside": 50e-6}, rel=0.01)


def test_tracing_ends_before_the_extra_passes_and_after_an_error(fake_gpu):
    traced = []

    ab.measure(lambda: (traced.append(fake_gpu.cupti.subscribed), fake_gpu.work(20e-6)), timer="cupti")
    with pytest.raises(ZeroDivisionError):
        ab.measure(lambda: 1 / 0, timer="cupti")

    assert (traced[10], traced[-1], fake_gpu.cupti.subscribed) == (True, False, False)


def test_another_profiler_is_named(fake_gpu):
    fake_gpu.cupti.taken_by_another = True

    with pytest.raises(ab.MeasurementError, match="Another profiler holds CUPTI"):
        ab.measure(lambda: fake_gpu.work(20e-6), timer="cupti")
