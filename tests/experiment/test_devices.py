"""--devices and --repeat."""

import os

import pytest

from adaptbench.settings import resolve
from adaptbench.workers import gpus
from tests.support import fake_gpus as made_up
from tests.support.records import validate
from tests.support.running import is_alive, names


def test_a_sweep_is_spread_with_rivals_and_repeats_on_one_gpu(fake_gpus):
    fake_gpus.write("""
        @ab.benchmark(axes={"impl": ["a", "b"], "n": range(4)}, baseline={"impl": "a"})
        def kernel(state, impl, n):
            log(n, "GPU-" + "abc"[int(os.environ["CUDA_VISIBLE_DEVICES"])])
            while len({line.split()[1] for line in open("log")}) < 2:  # until both GPUs are at work
                time.sleep(0.01)
    """)
    fake_gpus.run(".", "--devices", "2,0", "--repeat", "2", "--timeout-secs", "60")
    record = fake_gpus.record()
    validate(record)
    assert [gpu["uuid"] for gpu in record["context"]["gpus"]] == ["GPU-c", "GPU-a"]
    assert [entry["index"] for entry in record["specializations"]] == list(range(8))
    ran = set(map(tuple, fake_gpus.log()))
    assert len(fake_gpus.log()) == 16 and len(ran) == 4
    assert {(str(entry["meta"]["n"]), entry["gpu"]["uuid"]) for entry in record["specializations"]} == ran


def test_a_worker_in_which_cupti_has_kept_much_is_replaced(fake_gpus):
    fake_gpus.write("""
        from adaptbench.backends.cuda.timing import cupti

        @ab.benchmark(axes={"n": range(4)})
        def kernel(state, n):
            log(os.getpid())
            cupti.has_kept_much = lambda: n == 1
    """)
    fake_gpus.run(".", "--repeat", "1")
    first, second, third, fourth = fake_gpus.log()
    assert first == second != third == fourth


def test_devices_are_counted_among_the_visible_ones(fake_gpus):
    fake_gpus.write("@ab.benchmark\ndef kernel(state): pass")
    fake_gpus.env["CUDA_VISIBLE_DEVICES"] = "2,1"
    assert "there is no GPU 2" in fake_gpus.run(".", "--devices", "0,2", expect=2).stderr
    fake_gpus.run(".", "--devices", "1", "--in-process")
    assert fake_gpus.record()["specializations"][0]["gpu"]["uuid"] == "GPU-b"
    assert fake_gpus.record()["context"]["gpus"][0]["uuid"] == "GPU-b"


def test_an_interrupt_ends_every_worker(fake_gpus):
    fake_gpus.write("""
        @ab.benchmark(axes={"n": range(5)})
        def kernel(state, n):
            log(os.getpid())
            signal_the_run(signal.SIGINT) if len(open("log").readlines()) == 3 else time.sleep(100)
    """)
    fake_gpus.run(".", "--devices", "all", expect=130)
    assert len(fake_gpus.log()) == 3 and not fake_gpus.record()["failures"]
    assert not any(is_alive(pid) for (pid,) in fake_gpus.log())


def test_repeat_uses_fresh_processes_and_any_of_them_can_fail_a_specialization(project):
    project.write("""
        @host
        def steady(state):
            log(os.getpid())
            state.set_items(10)
            state.run(nothing)

        @host
        def flaky(state):
            if os.path.exists("ran"):
                os.abort()
            open("ran", "w").close()
            state.run(nothing)
    """)
    project.run(".", "--repeat", "3", expect=1)
    record = project.record()
    validate(record)
    (steady,) = record["specializations"]
    assert len({pid for (pid,) in project.log()}) == steady["repeats"]["processes"] == 3
    assert steady["time_secs"]["median"] == sorted(steady["repeats"]["medians_secs"])[1]
    assert names(record, "failures") == ["flaky"] and "process 2 of 3" in record["failures"][0]["error"]


def test_the_gpu_that_a_file_picks_is_the_one_recorded_and_locked(fake_gpus):
    fake_gpus.write("""
        os.environ["CUDA_VISIBLE_DEVICES"] = "1"

        @ab.benchmark
        def kernel(state):
            log(os.path.exists("GPU-b.locked"), os.path.exists("GPU-a.locked"))
    """)
    fake_gpus.run(".", "--lock-clocks", "max")
    assert [gpu["uuid"] for gpu in fake_gpus.record()["context"]["gpus"]] == ["GPU-b"]
    assert set(map(tuple, fake_gpus.log())) == {("True", "False")}


def test_a_gpu_that_one_benchmark_picks_joins_the_record(fake_gpus):
    fake_gpus.write("@ab.benchmark\ndef kernel(state): return {'gpu': {'uuid': 'GPU-c'}}")
    fake_gpus.run(".", "--repeat", "1")
    assert [gpu["uuid"] for gpu in fake_gpus.record()["context"]["gpus"]] == ["GPU-a", "GPU-c"]


def test_a_dry_run_names_its_gpu(fake_gpus):
    fake_gpus.write("@ab.benchmark\ndef kernel(state): pass")
    for where in ("--in-process", "--no-in-process"):
        fake_gpus.run(".", "--dry", "--devices", "1", where)
        assert [gpu["uuid"] for gpu in fake_gpus.record()["context"]["gpus"]] == ["GPU-b"]


@pytest.mark.parametrize(
    ("listed", "entry", "uuid"),
    [("MIG-c,MIG-a", "MIG-a", "GPU-a"), ("2,0", "0", "GPU-a"), (None, "1", "GPU-b")],
)
def test_a_mig_slice_keeps_the_name_that_the_user_gave_it(monkeypatch, listed, entry, uuid):
    monkeypatch.setattr(gpus, "_visible", made_up._visible_gpus)
    monkeypatch.setattr(
        os, "environ", {"FAKE_MIG": "1"} | ({"CUDA_VISIBLE_DEVICES": listed} if listed else {})
    )
    (gpu,) = gpus.chosen_gpus(resolve({"devices": "1"}))
    assert (gpu["uuid"], gpus.variables_for(gpu)) == (uuid, {"CUDA_VISIBLE_DEVICES": entry})
    gpus.confine_this_process("1")
    assert os.environ["CUDA_VISIBLE_DEVICES"] == entry and made_up._visible_gpus() == [gpu]
