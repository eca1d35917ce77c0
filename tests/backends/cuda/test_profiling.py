import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import ANY

import pytest

import adaptbench as ab
from adaptbench.backends.cuda.driver.device import current_device
from adaptbench.backends.cuda.monitor.card import CudaCard
from adaptbench.backends.cuda.profiling.counters import METRICS
from adaptbench.backends.cuda.profiling.occupancy import occupancy_percent
from adaptbench.backends.cuda.timing import cupti
from adaptbench.backends.cuda.timing.cupti import Launch
from adaptbench.measuring.execute import execute
from adaptbench.settings import resolve

MIB = 1 << 20
DRAM = {f"dram__bytes_{kind}.sum" for kind in ("read", "write", "op_read", "op_write")}
COUNTS = {
    "read": 30 * MIB,
    "written": 10 * MIB,
    "hits": 101.5,
    "warps": 80,
    "sm": 50,
    "l1": 20,
    "sm_cycles": 600,
    "busiest_sm_cycles": 1000,
    "l2": 40,
    "l2_sectors": 30,
    "l2_cycles": 25_000,
    "l2_hz": 1e9,
}


@pytest.fixture
def gpu(fake_gpu):
    fake_gpu.cupti.counts = {METRICS[name]: value for name, value in COUNTS.items()}
    return fake_gpu


def run(gpu, reads=None, extras=True, **settings):
    def benchmark(state):
        if reads:
            state.add_reads(reads)
        stream = int(state.stream)
        state.run(
            lambda: [gpu.work(us * 1e-6, stream, name) for name, us in (("a", 5), ("b", 40), ("a", 5))],
            reset=lambda: gpu.work(1e-6, stream, "reset"),
        )

    return execute(benchmark, name="x", device="gpu", settings=resolve(settings), extras=extras)


def codes(body):
    return [warning["code"] for warning in body["warnings"]]


@pytest.mark.parametrize("timer", ["events", "cupti"])
def test_a_run_records_the_calls_kernels_and_no_others(gpu, timer):
    gpu.cupti.local_bytes["b"] = 96

    longest, other = run(gpu, timer=timer)["kernels"]

    assert longest == {
        "name": "b",
        "launches_per_call": 1,
        "time_secs": pytest.approx(40e-6, rel=0.01),
        "grid": [6, 2, 1],
        "block": [256, 1, 1],
        "registers_per_thread": 40,
        "shared_bytes": 3072,
        "local_bytes": 96,
        "occupancy_percent": 75,
        "code_hash": None,
        "launch_hash": ANY,
    }
    assert (other["launches_per_call"], other["time_secs"]) == (2, pytest.approx(10e-6, rel=0.01))
    assert (other["name"], other["local_bytes"]) == ("a", 0)
    assert not gpu.cupti.attached


def test_under_the_graph_timer_the_callable_runs_once_more_to_show_its_functions(gpu):
    traced = []

    def launch():
        traced.append(gpu.cupti.subscribed)
        gpu.work(20e-6, int(CudaCard.current().resources.own_stream))

    assert ab.measure(launch, timer="graph", trace_kernels=True).record["kernels"]
    assert traced.count(True) == 1


def test_cupti_leaves_after_an_error_and_its_own_error_costs_only_the_kernels(gpu):
    with pytest.raises(ZeroDivisionError):
        ab.measure(lambda: (gpu.work(20e-6), 1 / (not gpu.cupti.subscribed)), trace_kernels=True)
    assert not gpu.cupti.attached

    gpu.cupti.cuptiActivityFlushAll = lambda flags: 999
    assert run(gpu)["kernels"] is None and not gpu.cupti.attached


def test_the_times_that_cupti_has_left_are_counted(gpu, monkeypatch):
    monkeypatch.setattr(cupti, "_MOST_DEPARTURES", 2)
    seen = [cupti.has_kept_much()]
    for extras in (True, False, True):
        run(gpu, extras=extras)
        seen.append(cupti.has_kept_much())
    assert seen == [False, False, False, True]


def test_an_old_cupti_is_not_sent_away(gpu):
    gpu.cupti.version = 22
    assert run(gpu)["kernels"]
    assert gpu.cupti.attached and not gpu.cupti.subscribed


def test_a_later_major_version_of_cupti_is_never_called(gpu):
    gpu.cupti._name = "libcupti.so.14"
    gpu.cupti.cuptiSubscribe = gpu.cupti._profile = lambda *_: pytest.fail("It was called.")

    body = run(gpu, counters=True)

    assert (body["kernels"], codes(body)) == (None, ["no_counters"])
    assert body["time_secs"]["median"] == pytest.approx(50e-6, rel=0.02)
    assert "CUDA 14 is newer" in body["warnings"][0]["message"]
    with pytest.raises(ab.NoGpuError, match=r"CUDA 14 is newer .* Update adaptbench"):
        run(gpu, timer="cupti")


@pytest.mark.parametrize(("module", "stays"), [("bench_mine", True), ("tqdm._monitor", False)])
def test_cupti_stays_while_another_thread_may_launch(gpu, module, stays):
    begun, ended = threading.Event(), threading.Event()
    target = eval("lambda: (begun.set(), ended.wait())", {"__name__": module, "begun": begun, "ended": ended})
    thread = threading.Thread(target=target, daemon=True)
    thread.start()
    begun.wait()

    kernels, stayed = run(gpu)["kernels"], gpu.cupti.attached
    ended.set()
    thread.join()

    assert (len(kernels), stayed, gpu.cupti.subscribed) == (2, stays, False)
    assert run(gpu)["kernels"] and not gpu.cupti.attached


def test_cupti_stays_for_a_pool_only_while_it_has_work(gpu):
    ended = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(ended.wait)
        run(gpu)
        stayed = gpu.cupti.attached
        ended.set()
        work.result()
        run(gpu)

        assert (stayed, gpu.cupti.attached) == (True, False)


def test_tracing_is_for_a_runs_first_round_or_on_request(gpu):
    def measured(**settings):
        return ab.measure(lambda: gpu.work(20e-6), **settings).record["kernels"]

    assert run(gpu, extras=False)["kernels"] is None
    assert run(gpu, trace_kernels=False)["kernels"] is None
    assert measured() is None
    assert [kernel["name"] for kernel in measured(trace_kernels=True)] == ["work"]


@pytest.mark.parametrize("obstacle", ["missing", "taken", "cupti-python"])
def test_without_cupti_the_kernels_are_absent_and_the_time_stands(gpu, monkeypatch, obstacle):
    if obstacle == "missing":
        monkeypatch.setattr("adaptbench.backends.cuda.timing.cupti.find", lambda: None)
    if obstacle == "cupti-python":
        monkeypatch.setitem(sys.modules, "cupti", sys)
    gpu.cupti.taken_by_another, gpu.cupti.attached = obstacle == "taken", True

    body = run(gpu)

    assert (body["kernels"], codes(body)) == (None, [])
    assert body["time_secs"]["median"] == pytest.approx(50e-6, rel=0.02)
    assert gpu.cupti.attached  # Sending it away would break whoever has it.


@pytest.mark.parametrize(
    ("registers", "threads", "shared_bytes", "percent"),
    [
        (32, 256, 0, 100),
        (33, 256, 0, 75),
        (96, 128, 0, 31.25),
        (168, 384, 213188, 18.75),
        (16, 32, 0, 50),
        (16, 1, 0, 50),
        (32, 128, 57 << 10, 18.75),
        (32, 128, 56 << 10, 25),
    ],
)
def test_occupancy_is_held_by_the_scarcest_resource(gpu, registers, threads, shared_bytes, percent):
    launch = Launch(registers, (1, 1, 1), (threads, 1, 1), shared_bytes)
    assert occupancy_percent(launch, current_device()) == percent


def test_counters_cover_the_call_alone_and_give_the_bandwidth(gpu):
    body = run(gpu, counters=True)

    assert gpu.cupti.counted == [["a", "b", "a"]] * 3
    assert body["counters"] == {
        "dram_read_bytes": 30 * MIB,
        "dram_write_bytes": 10 * MIB,
        "l2_hit_percent": 100,
        "achieved_occupancy_percent": 80,
        "sm_throughput_percent": 30,
        "memory_throughput_percent": pytest.approx(42, rel=0.02),
    }
    assert body["bytes_per_second"] == pytest.approx(40 * MIB / 50e-6, rel=0.02)
    assert (body["bytes_read"], body["ceiling"]["bound"], codes(body)) == (None, "memory", [])
    assert not gpu.cupti.attached


@pytest.mark.parametrize(("cache", "swept"), [("read", True), ("hot", False)])
def test_the_counted_calls_meet_the_cache_as_the_timed_ones_did(gpu, cache, swept):
    ran, hear = [], gpu.streams.finished
    gpu.streams.finished = lambda operation: (
        ran.append((len(gpu.cupti.counted), operation.name)),
        hear(operation),
    )

    run(gpu, counters=True, cache=cache)

    between_passes = [name for passes, name in ran if passes == 1]
    assert between_passes == ["a", "b", "a", "reset"] + ["sweep"] * swept


def test_declared_bytes_give_the_bandwidth_and_far_more_traffic_is_pointed_out(gpu):
    honest, wasteful = (run(gpu, reads=mib * MIB, counters=True) for mib in (25, 10))

    assert wasteful["bytes_per_second"] == pytest.approx(10 * MIB / 50e-6, rel=0.02)
    assert (codes(honest), codes(wasteful)) == ([], ["excess_traffic"])
    assert "4.0 times the 10 MiB" in wasteful["warnings"][0]["message"]


@pytest.mark.parametrize(
    ("counts", "percent"), [({"l1": 90}, 54), ({"l2": 100}, 45), ({"l2_sectors": 96}, 48)]
)
def test_memory_throughput_is_that_of_the_busiest_level(gpu, counts, percent):
    gpu.cupti.counts |= {METRICS[name]: value for name, value in counts.items()}
    assert run(gpu, counters=True)["counters"]["memory_throughput_percent"] == pytest.approx(
        percent, rel=0.02
    )


def test_a_gpu_with_other_names_for_its_traffic_gives_the_same_counters(gpu):
    usual = run(gpu, counters=True)["counters"]
    for key, name in {"read": "dram__bytes_op_read.sum", "written": "dram__bytes_op_write.sum"}.items():
        gpu.cupti.unknown_metrics.add(METRICS[key])
        gpu.cupti.counts[name] = gpu.cupti.counts.pop(METRICS[key])

    body = run(gpu, counters=True)

    assert (body["counters"], codes(body), gpu.cupti.hosts) == (pytest.approx(usual, rel=0.02), [], {})


def test_a_gpu_that_counts_no_traffic_keeps_its_other_counters(gpu):
    gpu.cupti.unknown_metrics = DRAM

    body = run(gpu, counters=True)

    assert {key: value for key, value in body["counters"].items() if value is not None} == {
        "l2_hit_percent": 100,
        "achieved_occupancy_percent": 80,
        "sm_throughput_percent": 30,
    }
    assert (body["bytes_per_second"], codes(body)) == (None, [])


@pytest.mark.parametrize("knows_the_chip", [True, False])
def test_a_gpu_that_cupti_has_no_counters_for_is_not_called_virtual(gpu, knows_the_chip):
    gpu.cupti.unknown_metrics, gpu.cupti.knows_the_chip = DRAM | set(METRICS.values()), knows_the_chip

    (warning,) = run(gpu, counters=True)["warnings"]

    assert "newer than this CUPTI" in warning["message"] and "Virtual" not in warning["message"]
    assert gpu.cupti.hosts == {}


def test_a_counter_that_has_no_value_is_null(gpu):
    gpu.cupti.counts = {}
    body = run(gpu, counters=True)
    assert set(body["counters"].values()) == {None} and body["bytes_per_second"] is None


@pytest.mark.parametrize(
    ("code", "version", "cure"),
    [
        (35, 26, "NVreg_RestrictProfilingToAdminUsers=0"),
        (26, 26, "dcgmi profile --pause"),
        (999, 26, "CUPTI_ERROR_UNKNOWN to RangeProfilerEnable"),
        (0, 22, "CUDA 12.6 or later"),
    ],
)
def test_refused_counters_name_the_cure_and_keep_the_timing(gpu, code, version, cure):
    gpu.cupti.refuses_counters_with, gpu.cupti.version = code, version

    body = run(gpu, counters=True)

    assert (body.get("counters"), codes(body), len(body["kernels"])) == (None, ["no_counters"], 2)
    assert cure in body["warnings"][0]["message"]
    assert body["time_secs"]["median"] == pytest.approx(50e-6, rel=0.02)


def test_counters_that_a_fixed_number_of_launches_rules_out_are_not_dropped_in_silence(gpu):
    body = run(gpu, counters=True, launches=20)

    assert (body.get("counters"), codes(body)) == (None, ["no_counters"])
    assert "--launches" in body["warnings"][0]["message"]
