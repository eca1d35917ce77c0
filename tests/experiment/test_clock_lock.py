"""--lock-clocks, against a fake NVML only."""

import signal

import pynvml
import pytest

from tests.support.fake_nvml import pynvml as fake_nvml
from tests.support.records import validate

KERNELS = """
    @ab.benchmark(axes={"n": [1, 2]}, options={"mhz": 1980.0, "end": ""})
    def kernel(state, n, mhz, end):
        log(os.path.exists("GPU-a.locked"))
        if end and n == 2:
            time.sleep(100)  # Only one worker signals: once the run has ended, its id is another's.
        if end == "kill":
            signal_the_run(signal.SIGKILL)
        if end == "signal a thread":
            thread = max(set(map(int, os.listdir(f"/proc/{supervisor()}/task"))) - {supervisor()})
            assert ctypes.CDLL(None).tgkill(supervisor(), thread, signal.SIGTERM) == 0
            time.sleep(100)
        if n == 2:
            os.abort()
        return {"telemetry": {"sm_clock_mhz": {"min": mhz, "median": mhz, "max": mhz}}}
"""


def calls(project):
    file = project.folder / "nvml.log"
    return file.read_text().splitlines() if file.exists() else []


@pytest.mark.parametrize(("requested", "mhz"), [("base", 1410), ("max", 1980), (1203, 1200)])
def test_the_lock_is_set_recorded_and_reset_after_a_dead_worker(fake_gpus, requested, mhz):
    fake_gpus.write(KERNELS)
    fake_gpus.run(".", "--lock-clocks", requested, "--mhz", mhz, "--repeat", 1, expect=1)
    record = fake_gpus.record()
    validate(record)
    assert record["context"]["clock_lock"] == {"requested": requested, "sm_clock_mhz": mhz, "held": True}
    assert record["specializations"][0]["warnings"] == [] and fake_gpus.log() == [["True"]] * 2
    by_name = ["lock GPU-a base base"] if requested == "base" else []
    assert calls(fake_gpus) == [*by_name, f"lock GPU-a {mhz} {mhz}", "reset GPU-a"]


def test_several_gpus_all_get_the_lowest_base_clock(fake_gpus):
    fake_gpus.write(KERNELS)
    fake_gpus.run(".", "--lock-clocks", "base", "--devices", "0,1", "--mhz", 1095, "--axis", "n=1")
    assert fake_gpus.record()["context"]["clock_lock"]["sm_clock_mhz"] == 1095
    assert calls(fake_gpus)[2:] == [
        "lock GPU-a 1095 1095",
        "lock GPU-b 1095 1095",
        "reset GPU-a",
        "reset GPU-b",
    ]


@pytest.mark.parametrize("fault", [{"FAKE_GPU_WITHOUT_BASE": "GPU-b"}, {"FAKE_CLOCK_MHZ": "345"}])
def test_a_base_clock_that_cannot_be_found_is_refused_and_leaves_no_lock(fake_gpus, fault):
    fake_gpus.write(KERNELS)
    fake_gpus.env |= fault
    assert "in MHz" in fake_gpus.run(".", "--lock-clocks", "base", "--devices", "0,1", expect=2).stderr
    assert fake_gpus.files() == ["bench_it.py", "nvml.log"]


@pytest.mark.parametrize(("by_nvml", "on_gpu"), [("1500", "1980"), ("1980", "1500")])
def test_a_lock_that_does_not_hold_is_a_warning(fake_gpus, by_nvml, on_gpu):
    fake_gpus.write(KERNELS)
    fake_gpus.env["FAKE_CLOCK_MHZ"] = by_nvml
    fake_gpus.run(".", "--lock-clocks", "max", "--mhz", on_gpu, "--axis", "n=1", "--in-process")
    record = fake_gpus.record()
    (warning,) = record["specializations"][0]["warnings"]
    assert warning["code"] == "throttled" and "--lock-clocks 1500" in warning["message"]
    assert record["context"]["clock_lock"]["held"] is False


@pytest.mark.parametrize(("end", "code"), [("kill", -signal.SIGKILL), ("signal a thread", 130)])
def test_a_signal_stops_the_run_and_resets_every_gpu_whichever_thread_it_reaches(fake_gpus, end, code):
    fake_gpus.write(KERNELS)
    # The guardian holds standard error open until it is done.
    fake_gpus.run(".", "--lock-clocks", "max", "--end", end, "--devices", "2,1", expect=code)
    assert calls(fake_gpus)[2:] == ["reset GPU-c", "reset GPU-b"]


def test_a_refusal_comes_before_measuring_and_undoes_the_other_locks(fake_gpus):
    fake_gpus.write(KERNELS)
    assert "345 to 1980 MHz" in fake_gpus.run(".", "--lock-clocks", "3000", "--in-process", expect=2).stderr
    fake_gpus.env["FAKE_FORBIDDEN_GPU"] = "GPU-b"
    assert "No permission" in fake_gpus.run(".", "--lock-clocks", "max", "--devices", "all", expect=2).stderr
    assert calls(fake_gpus) == ["lock GPU-a 1980 1980", "reset GPU-a"]
    assert fake_gpus.files() == ["bench_it.py", "nvml.log"]


def test_the_fake_has_nothing_that_the_real_nvml_lacks():
    for name, value in vars(fake_nvml).items():
        if name.lower().startswith("nvml"):
            real = getattr(pynvml, name)
            assert callable(real) if callable(value) else real == value, name
