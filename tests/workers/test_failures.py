"""Whatever one specialization does, the rest run."""

import subprocess
import sys

import pytest
from typer.testing import CliRunner

from adaptbench.cli.app import app
from adaptbench.settings import Settings, resolve
from adaptbench.workers.limits import measuring_limit
from adaptbench.workers.process import Process
from tests.support.records import validate
from tests.support.running import ROOT, is_alive, measure, names, until

# Under --in-process, the time counts from the benchmark's own call of `start_timeout`: a machine may be slow.
LATE_ALARM = """
        timers, set_timer = [], signal.setitimer
        signal.setitimer = lambda *timer: timers.append(timer) or set_timer(signal.ITIMER_REAL, 0)
        start_timeout = lambda: set_timer(*timers[-1])
"""


@pytest.fixture
def patient(project, monkeypatch):
    """A timeout waits for the file `hung`, since a slow machine may not have got that far yet."""
    timed_out, has_hung = Process._timed_out, (project.folder / "hung").exists
    monkeypatch.setattr(Process, "_timed_out", lambda *arguments: until(has_hung) or timed_out(*arguments))
    monkeypatch.chdir(project.folder)
    for name, value in (project.env | {"PYTHONDONTWRITEBYTECODE": ""}).items():
        monkeypatch.setenv(name, value)


def test_each_way_of_failing_costs_one_specialization(project, patient):
    project.write("""
        def raises(state):
            raise ValueError("bad \\udc80 \\x1b[2J")
        def exits(state):
            sys.exit(0)
        def interrupts(state):
            raise KeyboardInterrupt
        def wrong(state):
            state.run(nothing, check=lambda: False)
        def forgets(state):
            pass
        def too_large(state):
            bytearray(1 << 60)
        def segfaults(state):
            ctypes.string_at(0)
        def quits(state):
            os._exit(0)
        def killed(state):
            os.kill(os.getpid(), signal.SIGKILL)

        @host(axes={"how": [raises, exits, interrupts, wrong, forgets, too_large, segfaults, quits, killed]})
        def fails(state, how):
            log(how.__name__, os.getpid())
            how(state)

        @host(timeout_secs=0.5)
        def hangs(state):
            log("child", subprocess.Popen(["sleep", "100"], start_new_session=True).pid)
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            open("hung", "w") and sum(range(10**11))  # never lets Python look at a signal

        @host
        def debugged(state):
            breakpoint()

        @host
        def forks(state):
            if pid := os.fork():
                os.waitpid(pid, 0)
            state.run(nothing)

        @host
        def fine(state):
            log("last_child", subprocess.Popen(["sleep", "100"], start_new_session=True).pid)
            state.run(nothing)
    """)
    done = CliRunner().invoke(app, ["run", "."])
    assert done.exit_code == 1 and f'"{ROOT}/adaptbench' not in done.output
    record = project.record()
    validate(record)
    assert names(record) == ["forks", "fine"] and record["summary"]["complete"]
    failures = {entry["name"].split()[-1].split(".")[-1]: entry for entry in record["failures"]}
    for how, (cause, line) in {
        "raises": ("ValueError: bad \\udc80", "raise ValueError"),
        "exits": ("SystemExit", "sys.exit(0)"),
        "interrupts": ("KeyboardInterrupt", "raise KeyboardInterrupt"),
        "wrong": ("check", ""),
        "forgets": ("state.run", ""),
        "too_large": ("MemoryError", "bytearray"),
        "segfaults": ("SIGSEGV", "ctypes.string_at(0)"),
        "quits": ("exited with status 0", "os._exit(0)"),
        "debugged": ("--in-process", "breakpoint()"),
        "killed": ("SIGKILL", ""),
        "hangs": ("Timed out after 0.5 s", "sum(range(10**11))"),
    }.items():
        traceback = failures[how]["traceback"] or ""
        assert cause in failures[how]["error"] and line in traceback and "adaptbench/" not in traceback
    assert "\x1b" not in done.output

    pids = dict(project.log())
    assert pids["raises"] == pids["too_large"]  # reused until it breaks
    assert len({pids[how] for how in ("too_large", "segfaults", "quits", "killed")}) == 4
    assert not any(map(is_alive, pids.values()))


def test_a_worker_that_is_held_up_at_its_timeout_still_gives_its_traceback(project, patient):
    project.write("""
        @host(timeout_secs=0.1)
        def hangs(state):
            stopped = "until grep -q stopped /proc/$PPID/status; do sleep 0.02; done"
            subprocess.Popen(["sh", "-c", f"{stopped}; touch hung; sleep 2; kill -CONT $PPID"])
            os.kill(os.getpid(), signal.SIGSTOP) or time.sleep(100)
    """)
    with project.worker() as (worker, (case,)):
        failure = measure(worker, case)
    assert "Timed out" in failure.error and "time.sleep(100)" in failure.traceback


def test_in_process_goes_on_after_a_timeout_outside_the_benchmarks_code(project):
    project.write(f"""{LATE_ALARM}
        from adaptbench.workers import switches

        stalls, read = [], switches.read
        switches.read = lambda: stalls.pop()() if stalls else read()

        @host(timeout_secs=0.2)
        def late(state):
            stalls.append(lambda: (start_timeout(), time.sleep(100)))

        @host
        def fine(state):
            state.run(nothing)
    """)
    project.run(".", "--in-process", expect=1)
    record = project.record()
    assert names(record) == ["fine"] and "Timed out" in record["failures"][0]["error"]


def test_in_process_has_failures_timeouts_and_no_orphans(project):
    project.write(f"""{LATE_ALARM}
        @host(timeout_secs=0.2)
        def hangs(state):
            log(subprocess.Popen(["sleep", "100"]).pid)
            os.chdir("/")
            start_timeout()
            time.sleep(100)

        @host
        def fine(state):
            state.run(nothing)
    """)
    done = project.run(".", "--in-process", expect=1)
    record = project.record()
    assert names(record) == ["fine"] and "Timed out" in record["failures"][0]["error"]
    assert "fine" in done.stdout and not is_alive(project.log()[0][0])


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="pdb's quit no longer raises BdbQuit")
def test_quitting_the_debugger_ends_the_run(project):
    project.write("""
        @host(axes={"n": [41, 42]})
        def debugged(state, n):
            breakpoint()
            state.run(nothing)
    """)
    process = project.start(".", "--in-process", stdin=subprocess.PIPE)
    assert "4100" in process.communicate("p n * 100\nq\n", timeout=60)[1]
    assert process.returncode == 130 and not project.record()["failures"]


def test_a_file_that_breaks_during_the_run_stops_it_with_the_results_kept(project):
    project.write("""
        held = open(__file__)  # so that no worker is forked, and each imports the file

        @host(axes={"n": [1, 2, 3]})
        def sweep(state, n):
            if n == 2:
                open(__file__, "a").write("def (")
                os._exit(1)
            state.run(nothing)
    """)
    assert "SyntaxError" in project.run(".", expect=2).stderr
    assert names(project.record()) == ["sweep, n: 1"] and not project.record()["summary"]["complete"]


def test_a_dead_context_gets_a_new_worker(fake_gpus):
    fake_gpus.write("""
        @ab.benchmark(axes={"n": [1, 2]})
        def kernel(state, n):
            os.environ.update({"CONTEXT_IS_DEAD": "1"} if n == 1 else {})
    """)
    fake_gpus.run(".", expect=1)
    assert names(fake_gpus.record()) == ["kernel, n: 2"]
    fake_gpus.run(".", "--in-process", expect=1)
    assert "Not run" in fake_gpus.record()["failures"][1]["error"]


def test_a_band_out_of_reach_is_tried_once_and_again_on_resume(fake_gpus):
    fake_gpus.write("""
        from adaptbench.errors import BandError

        @ab.benchmark(axes={"n": [1, 2, 3]}, min_gpu_temp=90)
        def warm(settings, n):
            log(n)
            if settings.max_warming_secs < 100:
                raise BandError("It reached 61 °C.")

        @ab.benchmark
        def cold(settings):
            log("cold")
    """)
    fake_gpus.run(".", "--repeat", "1", expect=1)
    assert ["It reached 61 °C." in entry["error"] for entry in fake_gpus.record()["failures"]] == [True] * 3
    assert fake_gpus.log() == [["1"], ["cold"]]
    fake_gpus.leave_unfinished()
    fake_gpus.run(".", "--repeat", "1", "--resume", "--max-warming-secs", "100")
    assert fake_gpus.log()[2:] == [["1"], ["2"], ["3"]] and len(names(fake_gpus.record())) == 4


def test_only_a_timeout_that_was_given_can_cut_a_long_measurement_short():
    patient = {"min_secs": 3600.0, "warmup_secs": 1000.0}
    default = measuring_limit(resolve(patient))
    assert default.renewed and default.secs == Settings().timeout_secs + 4600
    given = measuring_limit(resolve(patient | {"timeout_secs": 5.0}))
    assert not given.renewed and given.secs == 5


@pytest.mark.parametrize("where", ["--in-process", "--no-in-process"])
def test_a_benchmark_leaves_the_next_its_folder_and_its_prints(project, where):
    project.write("""
        @host
        def untidy(state):
            os.chdir("/")
            sys.stdout = sys.stderr = open(os.devnull, "w")
            raise ValueError

        @host
        def later(state):
            print("found", os.path.exists("bench_it.py"))
            state.run(nothing)
    """)
    assert "found True" in project.run(".", where, expect=1).stderr
