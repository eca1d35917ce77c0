"""--watch, end to end. Which files count is tested in tests/experiment/test_used_files.py."""

import json
import os
import signal
import threading
from types import SimpleNamespace

import psutil
import pytest

from adaptbench.experiment.watch import waiting
from adaptbench.record.io.history import kept_runs
from tests.support import warm
from tests.support.repositories import ONE_PASS, small_project
from tests.support.running import is_alive, names, until
from tests.support.watching import Watching

# Its name in the results says which helper it has imported.
NAMED = """
    import helper

    @host(name=helper.NAME, launches=4)
    def work(state):
        log(helper.NAME, os.getpid(), os.getsid(0))
        exec(helper.THEN)
        state.run(nothing)
"""


def watch(project, *words):
    project.env["TMPDIR"] = str(project.folder)
    return Watching(project.start(".", "--watch", *words, popen=warm.Popen))


def save(project, name, then="", *, by_rename=False):
    file = project.folder / "helper.py"
    written = file.with_name(".helper.py.swp") if by_rename else file
    written.write_text(f"NAME, THEN = {name!r}, {then!r}")
    os.utime(written, (1e9, 1e9))  # as within one second, where Python trusts its bytecode
    written.replace(file)


def test_run_answers_each_save_survives_errors_and_keeps_the_earlier_file_once(project):
    project.write(NAMED, preloaded=True)
    save(project, "a")
    (project.folder / "mine.json").write_text("from before")
    with watch(project, "--json-out", "mine.json") as watching:
        watching.answer()
        save(project, "b", by_rename=True)
        assert "Saved helper.py. Measuring again." in watching.answer()
        assert names(project.record("mine.json")) == ["b"]
        (project.folder / "helper.py").write_text("def (")
        assert "SyntaxError" in watching.answer()
        assert names(project.record("mine.json")) == ["b"]
        save(project, "c", "os.abort()")
        assert "SIGABRT" in watching.answer()
        (project.folder / "mine.json").write_text("another program's")
        save(project, "d")
        watching.answer()
        assert names(project.record("mine.json")) == ["d"]
    kept = {file.read_text() for file in project.folder.glob(".adaptbench/history/*/*/mine.json")}
    assert kept == {"from before", "another program's"}
    assert len({server for _, _, server in project.log()}) == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_save_in_mid_measurement_starts_again_and_nothing_outlives_the_watch(project, number):
    project.write(NAMED, preloaded=True)
    save(project, "a", "time.sleep(100)")
    with watch(project) as watching:
        until(project.log)
        save(project, "b", "time.sleep(100)")
        until(lambda: len(project.log()) == 2)
        (_, stopped, server), (_, _, same_server) = project.log()
        assert not is_alive(stopped) and server == same_server
        family = psutil.Process(watching.process.pid).children(recursive=True)
        watching.process.send_signal(number)
        assert watching.process.wait(60) == (130 if number == signal.SIGINT else -number)
        # A worker that is busy ends with its parent.
        until(lambda: not any(is_alive(process.pid) for process in family))
        assert "Saved helper.py. Starting again." in watching.process.said()
    assert "results.json" not in project.files() and not kept_runs(project.folder)


def test_a_save_just_before_the_end_is_not_answered_with_the_old_code(project):
    project.write(NAMED, preloaded=True)
    save(project, "old", """os.system("echo 'NAME, THEN = str(2), str()' > helper.py")""")
    with watch(project) as watching:
        assert "Starting again" in watching.answer()
        assert names(project.record()) == ["2"]
        watching.process.send_signal(signal.SIGTERM)
        assert watching.process.wait(60) == 130
    assert project.files() == ["bench_it.py", "helper.py", "log", "results.json"]


def test_an_edit_of_a_framework_reaches_the_fork_server(project):
    project.write(NAMED.replace("import helper", "import triton as helper"), "sub/bench_it.py")
    file = project.folder / "sub/bench_it.py"
    file.write_text("import triton\n" + file.read_text())
    (project.folder / "triton.py").write_text("NAME, THEN = 'a', ''")
    with watch(project) as watching:
        watching.answer()
        (project.folder / "triton.py").write_text("NAME, THEN = 'b', ''")
        watching.answer()
    assert names(project.record()) == ["b"]


def test_diff_answers_each_save_and_a_save_stops_the_working_trees_build(tmp_path):
    repo = small_project(tmp_path)
    repo.write("build.sh", "")
    repo.commit()
    repo.write("build.sh", 'echo building > "$LOG"; sleep 100')
    out = repo.folder / "diff.json"
    words = ["main", "benchmarks", "--watch", "--json-out", out, "--build", "sh build.sh", *ONE_PASS]
    with Watching(repo.start(*words)) as watching:
        until(repo.log)
        repo.write("build.sh", "")
        assert "Saved build.sh. Starting again." in watching.answer()
        repo.write("mylib.py", "SECS = 2e-3")
        watching.answer()
        assert json.loads(out.read_text())["comparisons"][0]["ratio"] == pytest.approx(2)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run", ".", "--in-process"], "Drop --in-process."),
        (["run", "bench_none.py"], "no such file"),
        (["run"], "--watch needs benchmarks of yours"),
        (["diff", "main", "."], "git repository"),
    ],
)
def test_what_no_save_could_mend_is_refused_at_once(project, words, message):
    project.write(NAMED)
    project.env["GIT_CEILING_DIRECTORIES"] = str(project.folder.parent)
    assert message in project.run(*words[1:], "--watch", command=words[0], expect=2).stderr


def test_a_notification_ends_the_wait(tmp_path, monkeypatch):
    monkeypatch.setattr(waiting, "_LOOK_EVERY_MS", 600_000)
    ended, looks = threading.Event(), iter([[]])

    def keep_saving():
        while not ended.wait(0.1):
            (tmp_path / "kernel.cu").write_text("saved")

    used = SimpleNamespace(folders=lambda: {tmp_path}, saved=lambda: next(looks, ["kernel.cu"]))
    threading.Thread(target=keep_saving).start()
    (giving_up := threading.Timer(60, ended.set)).start()
    try:
        assert waiting.wait_for_save(used, ended) == ["kernel.cu"] and not ended.is_set()
    finally:
        giving_up.cancel()
        ended.set()
