"""The plugin under a real pytest 6, which .ci/lowest installs."""

import os
import subprocess
import sys

import pytest

from tests.support.running import ROOT

OLD_PYTEST = os.environ.get("ADAPTBENCH_OLD_PYTEST")
pytestmark = pytest.mark.skipif(not OLD_PYTEST, reason="ADAPTBENCH_OLD_PYTEST names no folder with pytest 6")


def old_pytest(folder, *words):
    (folder / "test_it.py").write_text("def test_plain(): pass\ndef test_timed(adaptbench): pass")
    paths = os.pathsep.join([OLD_PYTEST, str(ROOT)])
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
