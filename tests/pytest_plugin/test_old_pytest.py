"""The plugin under the real pytest 6 and 7, which .ci/lowest installs."""

import os
import subprocess
import sys

import pytest

import adaptbench as ab
from tests.support.running import ROOT

OLD_PYTESTS = os.environ.get("ADAPTBENCH_OLD_PYTESTS")
pytestmark = pytest.mark.skipif(not OLD_PYTESTS, reason="run by .ci/lowest")

SOURCE = """
def test_plain(): pass
def test_timed(adaptbench): adaptbench(list, device="cpu", launches=3)
"""


def old_pytest(folder, *words, version=6):
    (folder / "test_it.py").write_text(SOURCE)
    paths = os.pathsep.join([f"{OLD_PYTESTS}/pytest-{version}", str(ROOT)])
    env = os.environ | {"PYTHONPATH": paths, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-p", "adaptbench.pytest_plugin", *words]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


def test_a_run_that_does_not_use_the_fixture_hears_nothing_of_it(tmp_path):
    done = old_pytest(tmp_path, "-k", "plain")
    assert (done.returncode, done.stderr) == (0, "")
    assert "pytest-6." in done.stdout and "pytest 7" not in done.stdout


def test_the_fixture_names_the_pytest_that_it_needs(tmp_path):
    output = old_pytest(tmp_path).stdout
    assert "The adaptbench fixture needs pytest 7 or later, and this is 6." in output
    assert "1 passed, 1 error" in output


def test_the_flag_names_the_pytest_that_it_needs(tmp_path):
    done = old_pytest(tmp_path, "--adaptbench-json", "results.json")
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert "--adaptbench-json needs pytest 7 or later" in done.stderr


def test_pytest_7_measures(tmp_path):
    done = old_pytest(tmp_path, "--adaptbench-json", "results.json", version=7)
    assert done.returncode == 0 and "pytest-7.0" in done.stdout
    assert [result.name for result in ab.load(tmp_path / "results.json")] == ["test_it.py::test_timed"]
