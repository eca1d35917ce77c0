"""The program as a user starts it, and the frozen files."""

import gzip
import io
import json
import os
import shutil
import subprocess
import sys
from contextlib import chdir, redirect_stdout
from pathlib import Path
from unittest import mock

import pytest

import adaptbench as ab
from adaptbench.cli import main  # what the installed `adaptbench` script calls

HERE = Path(__file__).parent
DATA = HERE / "data"
PACKAGE = Path(ab.__file__).parent


def environment(**more):
    inherited = [os.path.abspath(path) for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    paths = os.pathsep.join([str(HERE / "machine"), str(PACKAGE.parent), *inherited])
    return os.environ | {"PYTHONPATH": paths, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "COLUMNS": "200", **more}


def python(folder, *words, expect=0):
    command = [sys.executable, *map(str, words)]
    done = subprocess.run(command, cwd=folder, env=environment(), capture_output=True, text=True, timeout=300)
    assert done.returncode == expect, done.stdout + done.stderr
    return done.stdout


def adaptbench(folder, *words, expect=0):
    """A command's standard output. Those that measure nothing run in this process, which is far quicker."""
    if words[0] in ("run", "tune"):
        return python(folder, "-m", "adaptbench", *words, expect=expect)
    with (
        chdir(folder),
        mock.patch("sys.argv", ["adaptbench", *map(str, words)]),
        mock.patch.dict(os.environ, COLUMNS="200"),
        redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)) as output,
        pytest.raises(SystemExit) as ended,
    ):
        main()
    assert (ended.value.code or 0) == expect
    return output.buffer.getvalue().decode()


def pytest_in(folder, *words, expect=0):
    return python(folder, "-m", "pytest", "-p", "adaptbench.pytest_plugin", *words, expect=expect)


def add_suite(folder):
    shutil.copy(HERE / "bench_frozen.py", folder)


def unpack(name, folder):
    """Put a frozen result file in `folder` as it was written, with its journal if it had one."""
    for packed in DATA.glob(f"{name}.json*.gz"):
        (folder / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
    return folder / f"{name}.json"


def read(path):
    return json.loads(path.read_bytes())
