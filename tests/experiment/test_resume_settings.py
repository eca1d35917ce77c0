"""Which settings --resume lets change."""

import pytest
from typer.testing import CliRunner

from adaptbench.cli.app import app
from adaptbench.errors import UsageError
from adaptbench.settings import resolve
from tests.support import foreign, records
from tests.support.running import names

BUFFERED = """
@host({})
def copy(state):
    state.run(lambda data: bytes(data), buffers=lambda: (__import__("numpy").zeros(1 << 22, "u1"),))
"""


def forget_what_adapted(project):
    """As in the first files of format 1."""
    record = project.record()
    del record["context"]["adaptive_settings"]
    foreign.save(project.folder / "results.json", records.sealed(record))


@pytest.mark.parametrize(("first", "second"), [([], ["--cache", "read"]), (["--cache", "read"], [])])
def test_a_cache_that_is_given_is_not_mixed_with_rotation(project, first, second):
    project.write(BUFFERED.format("launches=2"))
    project.run(".", *first)
    project.leave_unfinished()
    assert "the choice of cache was" in project.run(".", "--resume", *second, expect=2).stderr
    forget_what_adapted(project)
    assert "for copy, cache was" in project.run(".", "--resume", *second, expect=2).stderr
    resumed = project.run(".", "--resume", *first, "--timeout-secs", "500", "--isolate", "--seed", "42")
    assert "1 of 1 are finished" in resumed.stderr


def test_a_finished_run_is_measured_anew_and_kept(project):
    project.write("@host(launches=2)\ndef it(state): log(1); state.run(nothing)")
    project.run(".", "--resume")
    earlier = project.record()

    again = project.run(".", "--resume", "--seed", "7")

    assert len(project.log()) == 2 and "starts anew" in again.stderr
    assert project.record(".adaptbench/history/complete/1/results.json") == earlier != project.record()


def test_failures_do_not_keep_a_finished_run_open_unless_the_user_vouches_for_its_figures(project):
    project.write("@host(axes={'n': [1, 0]})\ndef it(state, n): log(n); 1 / n; state.run(nothing)")
    for vouches in ("0", "0", "1"):
        project.env["ADAPTBENCH_RESUME_CHANGED_CODE"] = vouches
        project.run(".", "--resume", "--repeat", "1", expect=1)

    assert [n for (n,) in project.log()] == ["1", "0", "1", "0", "0"]


def test_a_dry_run_is_resumed_from_the_beginning(project):
    project.write("@host(launches=2)\ndef it(state): state.run(nothing)")
    project.run(".", "--dry")
    project.run(".", "--resume")
    assert names(project.record()) == ["it"] and not project.record()["skipped"]


@pytest.mark.parametrize(
    ("first", "second"), [("tune", "run"), ("run", "tune"), ("tune --per n", "tune")], ids=str
)
def test_a_search_is_resumed_only_by_the_same_search(project, monkeypatch, first, second):
    project.write("@host(axes={'n': [1, 2]}, launches=2)\ndef it(state, n): state.run(nothing)")
    monkeypatch.chdir(project.folder)
    assert CliRunner().invoke(app, f"{first} .").exit_code == 0
    project.leave_unfinished()
    saved = project.record()

    refused = CliRunner().invoke(app, f"{second} . --resume")

    assert f"made by {first.replace('--', '')}, and this is {second}." in " ".join(refused.stderr.split())
    assert (refused.exit_code, project.record()) == (2, saved)
    assert CliRunner().invoke(app, f"{first} . --resume").exit_code == 0


def test_isolation_needs_worker_processes():
    with pytest.raises(UsageError, match="--isolate needs fresh processes"):
        resolve({"isolate": True, "in_process": True})
