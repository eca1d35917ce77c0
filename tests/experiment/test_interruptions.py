"""Signals, kills, a full disk, and --resume."""

import os
import resource
import signal

import pytest

import adaptbench as ab
from tests.support.records import validate
from tests.support.running import is_alive, names, until

STALLS = """
    @host(axes={{"n": range({count})}}, options={{"alpha": 1}})
    def sweep(state, n):
        log("ran", n)
        if n == {count} - 2 and not os.path.exists("go"):
            log("stalled", os.getpid(), subprocess.Popen(["sleep", "100"], start_new_session=True).pid)
            {then}
        state.run(nothing)
"""


def stall(project, count, *words):
    """Start a run, and return it and its worker's processes once it waits in its last but one."""
    project.write(STALLS.format(count=count, then="time.sleep(100)"))
    process = project.start(".", *words)
    until(lambda: any(line[:1] == ["stalled"] for line in project.log()))
    return process, project.log()[-1][1:]


@pytest.mark.parametrize(
    ("number", "words"), [(signal.SIGINT, []), (signal.SIGTERM, []), (signal.SIGTERM, ["--in-process"])]
)
def test_a_signal_ends_the_run_in_order(project, number, words):
    project.write(STALLS.format(count=4, then=f"signal_the_run({number})"))
    done = project.run(".", "--csv-out", "r.csv", *words, expect=130)
    assert "--resume" in done.stderr and "Traceback" not in done.stderr and "sweep" in done.stdout
    record = project.record()
    validate(record)
    assert (
        len(record["specializations"]) == 2 and not record["failures"] and not record["summary"]["complete"]
    )
    assert len((project.folder / "r.csv").read_text().splitlines()) == 3
    assert project.files() == ["bench_it.py", "log", "r.csv", "results.json"]
    assert not any(map(is_alive, project.log()[-1][1:]))


def test_an_earlier_run_is_kept_when_the_next_is_stopped_at_once(project):
    project.write("@host()\ndef earlier(state): state.run(nothing)")
    project.run(".", "--csv-out", "r.csv", "--in-process")
    before = [(project.folder / name).read_bytes() for name in ("results.json", "r.csv")]

    kept = [".adaptbench/history/complete/1/results.json", ".adaptbench/history/other/1/r.csv"]
    for number, code in ((signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 130)):
        project.write(f"@host\ndef later(state): signal_the_run({number})")
        err = project.run(".", "--csv-out", "r.csv", expect=code).stderr
        assert [(project.folder / name).read_bytes() for name in kept] == before
        assert all(name in err for name in kept) == (number == signal.SIGKILL)  # which came first


@pytest.mark.parametrize(("number", "code"), [(signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 130)])
def test_no_finished_round_is_lost_and_resume_measures_only_what_is_unfinished(fake_gpus, number, code):
    fake_gpus.write(f"""
        @ab.benchmark(noise_tolerance_percent=50)
        def one_round(state):
            log("one_round")

        @ab.benchmark(axes={{"n": range(3)}})
        def many_rounds(state, n):
            if n == 2 and not os.path.exists("go"):
                signal_the_run({number})
            log(n)
    """)
    fake_gpus.run(".", expect=code)
    cut_short = ab.load(fake_gpus.folder / "results.json")
    assert not cut_short.complete
    assert {result.name: [warning.code for warning in result.warnings] for result in cut_short} == {
        "one_round": [],
        "many_rounds, n: 0": ["unfinished"],
        "many_rounds, n: 1": ["unfinished"],
    }

    (fake_gpus.folder / "log").unlink()
    (fake_gpus.folder / "go").touch()
    fake_gpus.run(".", "--resume")
    resumed = ab.load(fake_gpus.folder / "results.json")
    assert {line[0] for line in fake_gpus.log()} == {"0", "1", "2"}
    assert resumed.complete and [result.warnings for result in resumed] == [[]] * 4
    assert fake_gpus.files() == ["bench_it.py", "go", "log", "results.json"]


def test_a_killed_run_loses_nothing_leaves_nobody_and_resumes(project):
    process, pids = stall(project, 130, "--launches", "4")
    assert "Another run is writing" in project.run(".", "--in-process", expect=2).stderr
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate(timeout=60)
    until(lambda: not any(map(is_alive, pids)))
    killed = ab.load(project.folder / "results.json")
    assert len(killed) == 128 and not killed.complete and not killed.warnings

    saved = (project.folder / "results.json").read_bytes()
    assert (
        "seed was 42 and is now 1"
        in project.run(".", "--launches", "4", "--resume", "--seed", "1", expect=2).stderr
    )
    assert (
        "alpha was 1 and is now 2"
        in project.run(".", "--launches", "4", "--resume", "--alpha", "2", expect=2).stderr
    )
    assert (project.folder / "results.json").read_bytes() == saved

    (project.folder / "log").unlink()
    (project.folder / "go").touch()
    project.run(".", "--launches", "4", "--resume", "--spaces-per-indent", "1")
    resumed = ab.load(project.folder / "results.json")
    assert project.log() == [["ran", "128"], ["ran", "129"]]
    assert resumed.complete and not resumed.warnings and resumed[:128] == list(killed) and len(resumed) == 130
    assert resumed.context["adaptbench"]["run_id"] == killed.context["adaptbench"]["run_id"]
    assert project.files() == ["bench_it.py", "go", "log", "results.json"]


def test_a_full_disk_stops_the_run_and_keeps_what_was_finished(project):
    project.write(STALLS.format(count=30, then=""))
    (project.folder / "go").touch()

    # Python would keep a .pyc that the limit has cut short, and every later import of it would fail.
    project.env["PYTHONDONTWRITEBYTECODE"] = "1"

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    assert "Cannot write" in project.run(".", "--launches", "4", expect=2, preexec_fn=small_disk).stderr
    del project.env["PYTHONDONTWRITEBYTECODE"]
    assert not project.record()["summary"]["complete"]
    assert 0 < len(ab.load(project.folder / "results.json")) == len(project.log()) < 30
    project.run(".", "--launches", "4", "--resume")
    assert len(names(project.record())) == len(project.log()) == 30


def test_resume_refuses_another_gpu_a_changed_benchmark_and_an_edited_file(fake_gpus):
    source = "@ab.benchmark({})\ndef kernel(state): pass"
    fake_gpus.write(source.format(""))
    assert "starts anew" in fake_gpus.run(".", "--in-process", "--resume").stderr
    fake_gpus.leave_unfinished()
    assert "another GPU" in fake_gpus.run(".", "--in-process", "--resume", "--devices", "1", expect=2).stderr
    for arguments, cause in (("hot=True", "for kernel, cache was"), ("name='other'", "no longer selected")):
        fake_gpus.write(source.format(arguments))
        assert cause in fake_gpus.run(".", "--in-process", "--resume", expect=2).stderr
    file = fake_gpus.folder / "results.json"
    file.write_text(file.read_text().replace('"checked": true', '"checked": false'))
    assert "edited" in fake_gpus.run(".", "--in-process", "--resume", expect=2).stderr
