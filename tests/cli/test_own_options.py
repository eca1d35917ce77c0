"""A benchmark's own option wins over a flag that came after the first release."""

import socket
import subprocess
import sys

import pytest

from adaptbench.errors import UsageError
from adaptbench.settings import DECLARATIONS
from adaptbench.suite.options import YIELDING, declare_options
from tests.support.running import Project

_BENCHMARK = """
log("imported")

@host(options={})
def quick(state):
    state.run(nothing)
"""


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, "benchmarks.loopback_cluster")


def recorded(project, *words):
    project.run(".", "--dry", *words)
    context = project.record()["context"]
    return context["custom_settings"], context["settings"]


def test_only_the_first_releases_names_are_taken():
    assert len(DECLARATIONS.keys() - YIELDING) == 43
    for name in ("seed", "no_hot", "help"):
        with pytest.raises(UsageError, match="would hide"):
            declare_options({name: 1})


def test_every_later_flag_goes_to_the_option_of_its_name(project):
    names = [*sorted(YIELDING & DECLARATIONS.keys()), "build", "force", "per", "budget_secs"]
    project.write(_BENCHMARK.format(dict.fromkeys(names, 2)))
    options, settings = recorded(project, *(word for n in names for word in (f"--{n.replace('_', '-')}", 4)))
    assert options == dict.fromkeys(names, 4)
    assert settings["cluster"] is None and not settings["counters"] and settings["include_dir"] == []


def test_no_connection_is_tried_and_the_other_flags_stay_ours(project):
    project.write(_BENCHMARK.format("dict(cluster='', trace_kernels=True, counters=0)"))
    with socket.create_server(("127.0.0.1", 0)) as port:
        address = f"127.0.0.1:{port.getsockname()[1]}"
        options, settings = recorded(
            project, "--cluster", address, "--isolate", "--no-trace-kernels", "--counters=8"
        )
        port.setblocking(False)
        with pytest.raises(BlockingIOError):
            port.accept()
    assert options == {"cluster": address, "trace_kernels": False, "counters": 8}
    assert settings["isolate"] and settings["trace_kernels"]


@pytest.mark.parametrize(
    ("default", "words", "value"),
    [(2, ["--counters", 8], 8), (2, ["--counters=8"], 8), (False, ["--counters", "--in-process"], True)],
)
def test_an_option_that_the_code_does_not_spell_out(project, default, words, value):
    project.write(_BENCHMARK.format(f"{{'COUNTERS'.lower(): {default}}}"))
    options, settings = recorded(project, *words)
    assert options == {"counters": value} and not settings["counters"]


def test_other_benchmarks_are_imported_once_and_keep_their_errors(project):
    project.write(_BENCHMARK.format({}))
    assert recorded(project, "--isolate")[1]["isolate"] and len(project.log()) == 1
    assert "does not take a value" in project.run(".", "--isolate=1", expect=2).stderr


def test_the_setting_is_still_there_in_the_config_and_list_takes_the_option(project):
    project.write(_BENCHMARK.format({"isolate": 1, "include_dir": False}))
    (project.folder / "pyproject.toml").write_text("[tool.adaptbench]\nisolate = true")
    options, settings = recorded(project, "--isolate", 3)
    assert options["isolate"] == 3 and settings["isolate"]
    command = [sys.executable, "-m", "adaptbench", "list", ".", "--isolate", "3", "--include-dir"]
    assert subprocess.check_output(command, cwd=project.folder, env=project.env) == b"quick\n"


def test_a_slip_elsewhere_is_still_named(project):
    project.write(_BENCHMARK.format({"counters": 1}))
    assert "matches no" in project.run(".", "--counters", 8, "--filter", "slow", expect=2).stderr
