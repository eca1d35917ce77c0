"""Sensors, ceilings, the profiler's launch and the doctor, against a fake driver and NVML."""

import json
import os
from types import SimpleNamespace

import jsonschema
import pytest

import adaptbench as ab
from adaptbench.backends.cuda import info
from adaptbench.backends.cuda.ceilings import cublas
from adaptbench.backends.cuda.monitor.card import CudaCard
from adaptbench.doctor.examination import examine
from adaptbench.measuring.execute import execute
from adaptbench.record import schema
from adaptbench.record.entry import entry
from adaptbench.settings import resolve
from tests.support.fake_cuda import ATTRIBUTES, PEAK_BYTES_PER_SECOND, forget_the_gpu
from tests.support.results import codes


@pytest.fixture(autouse=True)
def _fresh_ceilings_and_no_cublas(tmp_path, monkeypatch):
    monkeypatch.setattr("adaptbench.backends.cuda.ceilings.rates._METHOD", str(tmp_path))
    monkeypatch.setattr(cublas.libraries, "versions_of", lambda stem: [])


def measure_counted(fake, nbytes, flops, dtype="float32", **settings):
    def benchmark(state):
        state.run(lambda: fake.work(1e-4))
        state.add_reads(nbytes)
        state.add_flops(flops, dtype)

    return execute(benchmark, name="b", device="gpu", settings=resolve(settings))


def test_nvml_is_asked_for_the_card_by_its_uuid(fake_gpu):
    record = ab.measure(lambda: fake_gpu.work(1e-4)).record

    assert (
        set(fake_gpu.nvml.asked_for)
        == {record["gpu"]["uuid"]}
        == {"GPU-01010101-0101-0101-0101-010101010101"}
    )
    assert record["telemetry"]["power_watts"]["median"] == 120.5
    assert record["telemetry"]["throttle_reasons"] == []


def test_an_nvml_that_refuses_leaves_nulls_and_makes_a_band_an_error(fake_gpu):
    fake_gpu.nvml.refuses = True

    result = ab.measure(lambda: fake_gpu.work(1e-4))

    assert (codes(result), result.record["telemetry"]["temp_celsius"]) == (["no_monitoring"], None)
    with pytest.raises(ab.UsageError, match="Not Supported"):
        info.preflight(resolve({"preset": "primbench"}))


@pytest.mark.parametrize(
    ("ids", "others"), [([os.getpid(), 7], [7]), ([4242], []), ([], None), ([4242, 4243], [0])]
)
def test_our_own_process_is_no_neighbour_even_under_the_hosts_id(fake_gpu, ids, others):
    fake_gpu.nvml.processes = [SimpleNamespace(pid=pid) for pid in ids]

    assert CudaCard.current().other_processes() == others


@pytest.mark.parametrize(("nbytes", "flops", "bound"), [(1e8, 1e6, "memory"), (1e6, 1e8, "compute")])
def test_the_nearer_ceiling_binds_and_the_entry_fits_the_schema(fake_gpu, nbytes, flops, bound):
    body = measure_counted(fake_gpu, nbytes, flops)

    limit = body["ceiling"][bound]
    assert (body["ceiling"]["bound"], limit["source"]) == (bound, "measured")
    assert body["ceiling"]["percent"] == pytest.approx(100 * 1e12 / limit["per_second"])
    whole = json.loads(json.dumps(entry(body, index=0, name="b", meta={"algo": "b"})))
    jsonschema.validate(
        whole, {"$ref": "#/$defs/specialization", "$defs": json.loads(schema.PATH.read_text())["$defs"]}
    )


@pytest.mark.parametrize("dtype", ["bfloat16", "float4"])
def test_an_unknown_ceiling_is_absent(fake_gpu, dtype):
    assert measure_counted(fake_gpu, 1e8, 1e8, dtype)["ceiling"]["compute"] is None


@pytest.mark.parametrize(("jump_ns", "measurements"), [(64, 1), (2_000_000, 2)])
def test_ceilings_are_kept_unless_the_card_was_shared(fake_gpu, jump_ns, measurements):
    fake_gpu.longest_jump_ns = jump_ns
    for _ in range(2):
        CudaCard.current().ceilings.memory()
        forget_the_gpu()

    assert fake_gpu.log.count("fill") == measurements


def test_a_ceiling_is_not_kept_if_measuring_it_set_off_throttling(fake_gpu):
    launch = fake_gpu.cuLaunchKernel

    def throttling(name, *rest):
        fake_gpu.clock_mhz = 1500 if name == "copy" else fake_gpu.clock_mhz
        return launch(name, *rest)

    fake_gpu.cuLaunchKernel = throttling
    for _ in range(2):
        fake_gpu.clock_mhz = 1980
        CudaCard.current().ceilings.memory()
        forget_the_gpu()

    assert fake_gpu.log.count("fill") == 2


def test_ceilings_are_kept_for_each_power_limit(fake_gpu):
    for fake_gpu.nvml.power_limit_watts in (700, 400, 700):
        CudaCard.current().ceilings.memory()
        forget_the_gpu()

    assert fake_gpu.log.count("fill") == 2


@pytest.mark.parametrize(("bit", "reason"), [(0x200, "board_limit"), (0x400, "reliability")])
def test_a_clock_that_the_board_holds_down_is_throttled_and_says_why(fake_gpu, bit, reason):
    fake_gpu.clock_mhz, fake_gpu.nvml.reasons = 1500, bit

    result = ab.measure(lambda: fake_gpu.work(1e-4))

    assert (codes(result), result.record["telemetry"]["throttle_reasons"]) == (["throttled"], [reason])


@pytest.mark.parametrize(("major", "calibrated"), [(9, True), (8, False)])
def test_the_record_says_whether_the_constants_are_this_architectures(
    fake_gpu, monkeypatch, major, calibrated
):
    monkeypatch.setitem(ATTRIBUTES, "COMPUTE_CAPABILITY_MAJOR", major)

    assert ab.measure(lambda: fake_gpu.work(1e-4)).record["calibrated"] is calibrated
    assert info.visible_gpus()[0]["calibration"]["calibrated"] is calibrated


def test_with_no_memory_to_spare_the_ceiling_is_the_theoretical_one(fake_gpu):
    fake_gpu.cuMemGetInfo = lambda: (0, 1 << 20, 8 << 30)

    assert CudaCard.current().ceilings.memory() == {
        "per_second": PEAK_BYTES_PER_SECOND,
        "source": "theoretical",
    }


def test_more_than_the_memory_can_move_is_above_peak(fake_gpu):
    assert [warning["code"] for warning in measure_counted(fake_gpu, 1e9, 0)["warnings"]] == ["above_peak"]


def test_a_profiled_launch_has_no_gate_or_sweep_and_gives_no_figure(fake_gpu):
    CudaCard.current()
    fake_gpu.log.clear()

    assert measure_counted(fake_gpu, 1, 1, profile=True) is None
    assert fake_gpu.log[-6:] == ["work"] * 3 + ["cuProfilerStart", "work", "cuProfilerStop"]
    assert not {"gate", "sweep"} & set(fake_gpu.log)


def test_the_doctor_passes_a_healthy_card_and_warns_of_a_busy_one(fake_gpu):
    healthy = examine()
    fake_gpu.longest_jump_ns = 2_000_000
    busy = examine()

    checks = {check["name"]: check for check in healthy["checks"]}
    assert healthy["fit"]
    assert checks["timer"]["values"]["overhead_secs"] == pytest.approx(2.5e-6)
    assert list(checks["ceilings"]["values"]["ceilings"]) == ["memory", "float32"]
    assert [check["name"] for check in busy["checks"] if check["status"] == "warn"] == ["other processes"]
    assert not busy["fit"]
