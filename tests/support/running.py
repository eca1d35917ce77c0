"""A folder of benchmark files, and the real program run in it."""

import json
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent.parent
_BYPRODUCTS = ("__pycache__", ".adaptbench")

_PRELUDE = """\
import ctypes, os, signal, subprocess, sys, time
from functools import partial
import adaptbench as ab

host = partial(ab.benchmark, device="cpu", noise_tolerance_percent=1000, batch_window_size=2)

def nothing():
    sum(range(50))

def log(*words):
    with open("log", "a") as file:
        print(*words, file=file)
"""


class Project:
    """Its benchmarks have `host`, a decorator for quick host benchmarks, `nothing` to time, and `log`."""

    def __init__(self, folder, program="adaptbench"):
        self.folder, self.program = folder, program
        inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        paths = [str(ROOT), *(os.path.abspath(path) for path in inherited if path)]
        self.env = os.environ | {"PYTHONPATH": os.pathsep.join(paths), "COLUMNS": "200"}

    def write(self, source, name="bench_it.py"):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(_PRELUDE + textwrap.dedent(source))

    def start(self, *words, **popen):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | popen
        command = [sys.executable, "-m", self.program, "run", *map(str, words)]
        return subprocess.Popen(command, cwd=self.folder, env=self.env, start_new_session=True, **options)

    def run(self, *words, expect=0, **popen):
        with self.start(*words, **popen) as process:
            try:
                out, err = process.communicate(timeout=240)
            finally:
                process.kill()
        assert process.returncode == expect, err
        assert f'"{ROOT}/adaptbench' not in err, err  # no traceback of ours
        return subprocess.CompletedProcess(words, process.returncode, out, err)

    def record(self, name="results.json"):
        return json.loads((self.folder / name).read_bytes())

    def log(self):
        file = self.folder / "log"
        return [line.split() for line in file.read_text().splitlines()] if file.exists() else []

    def files(self):
        return sorted(path.name for path in self.folder.iterdir() if path.name not in _BYPRODUCTS)


def names(record, kind="specializations"):
    return [entry["name"] for entry in record[kind]]


def until(condition, secs=60):
    deadline = time.monotonic() + secs
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
