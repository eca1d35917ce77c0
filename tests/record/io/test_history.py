"""What an output replaces is kept, within limits that no worse run can use up."""

import errno
import gzip
import os
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

import adaptbench as ab
from adaptbench.errors import UsageError
from adaptbench.experiment.journal import Journal
from adaptbench.experiment.outputs import Outputs
from adaptbench.experiment.store import Store
from adaptbench.record.io import history
from adaptbench.record.io.encode import dumps
from adaptbench.record.io.output import Output
from adaptbench.settings import Settings
from tests.support.records import document, failure, skip, specialization

FILE = Path("results.json")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def kept(name="[!.]*"):
    return sorted(history.FOLDER.glob(f"*/*/{name}"), key=lambda file: int(file.parent.name))


def no_links(*_, **__):
    raise OSError(errno.EXDEV, os.strerror(errno.EXDEV))


@pytest.mark.parametrize("can_link", [True, False])
def test_the_first_write_keeps_the_file_with_its_permissions(can_link, monkeypatch, capsys):
    if not can_link:
        monkeypatch.setattr(os, "link", no_links)
    FILE.write_text("earlier")
    FILE.chmod(0o640)
    before, output = FILE.stat(), Output(FILE)
    assert os.listdir() == [FILE.name]
    for text in (b"first", b"second"):
        output.write(text)
    (copy,) = kept()
    assert (copy.read_text(), FILE.read_text()) == ("earlier", "second")
    assert (copy.stat().st_ino == before.st_ino) == can_link
    assert (copy.stat().st_mode, copy.stat().st_mtime_ns) == (before.st_mode, before.st_mtime_ns)
    assert capsys.readouterr().err == f"The earlier results.json is kept as {copy}.\n"


def test_git_ignores_the_history():
    subprocess.run(["git", "init", "-q"], check=True)
    for text in (b"1", b"2"):
        Output(FILE).write(text)
    status = subprocess.run(["git", "status", "--porcelain", "-uall"], capture_output=True, text=True)
    assert kept() and status.stdout == "?? results.json\n"


def test_a_new_an_empty_or_a_resumed_file_needs_no_keeping():
    Output(FILE).write(b"")
    Output(FILE).write(b"begun")
    (output := Output(FILE)).resume()
    output.write(b"finished")
    assert os.listdir() == [FILE.name]


def test_an_unfinished_run_is_kept_with_its_journal():
    run = document(complete=False)
    FILE.write_bytes(dumps(run))
    Journal(FILE).append(
        run["context"]["adaptbench"]["run_id"], "specializations", specialization("a"), 1, None
    )
    with closing(Store(Outputs(Settings()), 0)) as store:
        store.start(document()["context"])
        store.add("specializations", specialization("b"))
        store.finish(complete=True)
    (copy,) = kept(FILE.name)
    assert copy.parts[2] == "incomplete" and [result.name for result in ab.load(copy)] == ["a"]
    assert sorted(os.listdir()) == [".adaptbench", FILE.name]


WORSE = {
    "failed": document(failures=[failure()]),
    "empty": document(),
    "dry": document(skipped=[skip(reason="dry run")]),
    "cut short": document(specialization(), complete=False),
    "no run": "a report",
}


@pytest.mark.parametrize("failures", [[], [failure()]])
@pytest.mark.parametrize("worse", [*WORSE, "mostly failed"])
def test_worse_files_never_push_a_good_run_out(worse, failures, monkeypatch):
    monkeypatch.setattr(history, "MOST_OF_ONE_NAME", 2)
    good = dumps(document(specialization("good"), specialization("too"), failures=failures))
    FILE.write_bytes(good)
    for _ in range(6):
        Output(FILE).write(dumps(WORSE.get(worse) or document(specialization(), failures=[failure()])))
    assert [file.read_bytes() for file in kept()].count(good) == 1 and len(kept()) <= 3


def test_filtered_runs_never_push_the_whole_run_out(monkeypatch):
    monkeypatch.setattr(history, "MOST_OF_ONE_NAME", 3)
    for names in ("xyz", "ab", "cd", "a", "b", "c", "d", "e", "f"):
        Output(FILE).write(dumps(document(*map(specialization, names))))
    assert ["".join(result.name for result in ab.load(file)) for file in kept()] == ["xyz", "cd", "e"]


@pytest.mark.parametrize(("limit", "value"), [("MOST_FILES", 3), ("MOST_BYTES", 6)])
def test_the_limits_take_each_name_s_latest_copy_last(limit, value, monkeypatch):
    monkeypatch.setattr(history, limit, value)
    for text in ("a1", "a2", "b1", "b2", "b3", "b4", "b5"):
        Output(text[0]).write(text.encode())
    assert [file.read_text() for file in kept()] == ["a1", "b3", "b4"]


def test_a_file_past_the_limit_is_kept_until_the_next(monkeypatch):
    monkeypatch.setattr(history, "MOST_BYTES", 1)
    for text in (b"one", b"two", b"three"):
        Output(FILE).write(text)
    assert [file.read_text() for file in kept()] == ["two"]


def test_nothing_is_replaced_if_it_cannot_be_kept(monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    FILE.write_text("earlier")
    monkeypatch.setattr(os, "link", no_links)
    monkeypatch.setattr("shutil.copyfile", full)
    with pytest.raises(UsageError, match=r"Cannot keep the earlier results.json in .*No space left"):
        Output(FILE).write(b"later")
    assert FILE.read_text() == "earlier" and not kept()


@pytest.mark.parametrize("make", [Path.touch, lambda path: path.symlink_to(".")])
def test_a_history_that_is_no_plain_folder_is_refused_before_any_work(make):
    FILE.write_text("earlier")
    make(Path(".adaptbench"))
    with pytest.raises(UsageError, match=r"Cannot keep .*\.adaptbench is not a plain folder"):
        Output(FILE)


def test_a_run_is_ours_however_it_was_saved_or_damaged():
    text = dumps(document(specialization()), 2)
    for saved in (text, text[:900], gzip.compress(text.decode().encode("utf-16")), b""):
        FILE.write_bytes(saved)
        assert Output(FILE, named=False).file


def test_a_lock_refuses_other_writers_and_leaves_no_file():
    early = Output(FILE)
    with Output(FILE).locked():
        for attempt in (lambda: Output(FILE), lambda: early.write(b"x"), early.locked().__enter__):
            with pytest.raises(UsageError, match="Another run is writing"):
                attempt()
        (lock,) = os.listdir()
    assert os.listdir() == []
    Path(lock).touch()  # as a killed run leaves it
    Output(FILE).write(b"x")
    assert os.listdir() == [FILE.name]
