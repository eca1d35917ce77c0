import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from adaptbench import __version__
from adaptbench.cli.app import app
from adaptbench.cli.options import split_words
from adaptbench.settings import DECLARATIONS
from tests.support.running import ROOT


def test_help_lists_every_command_and_loads_nothing_heavy():
    code = (
        "import atexit, sys; from adaptbench.cli import main; "
        "atexit.register(lambda: print(*sys.modules, file=sys.stderr)); main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, "--help"], cwd=ROOT, capture_output=True, text=True, check=True
    )
    for command in ("run", "list", "show", "compare", "export", "report", "merge", "doctor"):
        assert f"\n  {command} " in done.stdout
    assert not {"numpy", "cuda", "pynvml", "orjson"} & set(done.stderr.split())


def test_version():
    assert CliRunner().invoke(app, ["--version"]).output == f"adaptbench {__version__}\n"


def test_run_has_a_flag_for_every_setting_and_switches_turn_off():
    words = CliRunner().invoke(app, ["run", "--help"]).output.split()
    for declared in DECLARATIONS.values():
        assert declared.flag in words and f"{declared.group}:" in words
        assert (f"--no-{declared.flag[2:]}" in words) == (not declared.metavar)


@pytest.mark.parametrize(
    ("words", "paths", "options"),
    [
        ("bench_a.py --alpha 3 missing.py", "bench_a.py missing.py", "--alpha 3"),
        ("--alpha -3 --beta=1 data", "data", "--alpha -3 --beta=1"),
        ("--fast bench_a.py --slow .", "bench_a.py .", "--fast --slow"),
        ("--inputs data bench_a.py", "bench_a.py", "--inputs data"),
    ],
)
def test_paths_are_told_from_the_benchmarks_options(tmp_path, monkeypatch, words, paths, options):
    monkeypatch.chdir(tmp_path)
    Path("bench_a.py").touch()
    Path("data").mkdir()
    assert split_words(words.split()) == ([Path(path) for path in paths.split()], options.split())


@pytest.mark.parametrize("command", ["run", "list"])
def test_a_deleted_current_folder_gets_a_message(tmp_path, monkeypatch, command):
    gone = tmp_path / "gone"
    gone.mkdir()
    with monkeypatch.context() as patch:
        patch.chdir(gone)
        gone.rmdir()
        done = CliRunner().invoke(app, [command])
    assert done.exit_code == 2 and "current folder has been deleted" in done.output
