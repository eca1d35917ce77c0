"""A folder of benchmark files, and the real program run in it."""

import json
import os
import subprocess
import sys
import textwrap
import time
from contextlib import closing, contextmanager
from pathlib import Path

from tests.support import warm

ROOT = Path(__file__).parent.parent.parent
_BYPRODUCTS = ("__pycache__", ".adaptbench")
_TIMEOUT_SECS = 240  # only ends a hang
_LAUNCHED = ("adaptbench", "tests.support.fake_gpus")  # Others may patch a module before it is imported.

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

def supervisor():
    import psutil

    session = os.getsid(0)  # A worker's is led by its keeper.
    return session if "--in-process" in sys.argv else psutil.Process(session).ppid()

def signal_the_run(number):
    os.killpg(supervisor(), number)
    time.sleep(100)
"""


class Project:
    """Its benchmarks have `host`, a decorator for quick host benchmarks, `nothing` to time, `log`, and
    `signal_the_run`.
    """

    def __init__(self, folder, program="adaptbench"):
        self.folder, self.program = folder, program
        inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        paths = [str(ROOT), *(os.path.abspath(path) for path in inherited if path)]
        self.env = os.environ | {"PYTHONPATH": os.pathsep.join(paths), "COLUMNS": "200"}
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)  # or each process would compile the package again
        self.env.pop("PYTHONUNBUFFERED", None)  # It would hide what a buffer loses.
        self.env["OPENBLAS_NUM_THREADS"] = "1"  # or its pool would spin in each process

    def write(self, source, name="bench_it.py", *, preloaded=False):
        """Files that are `preloaded` import NumPy first, and so share one import of it and of the engine."""
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text("import numpy\n" * preloaded + _PRELUDE + textwrap.dedent(source))

    def start(self, *words, command="run", popen=subprocess.Popen, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        words = [sys.executable, "-m", self.program, command, *map(str, words)]
        return popen(words, cwd=self.folder, env=self.env, start_new_session=True, **options)

    def run(self, *words, command="run", expect=0, **options):
        streams = [
            fd for name, fd in options.items() if name in ("stdout", "stderr") and type(fd) is int and fd > 0
        ]
        if self.program in _LAUNCHED and len(streams) == len(options):
            options["popen"] = warm.Popen
        with self.start(*words, command=command, **options) as process:
            try:
                out, err = process.communicate(timeout=_TIMEOUT_SECS)
            finally:
                process.kill()
        done = subprocess.CompletedProcess(words, process.returncode, out, err)
        assert done.returncode == expect, done.stderr
        assert f'"{ROOT}/adaptbench' not in done.stderr, done.stderr  # no traceback of ours
        return done

    @contextmanager
    def worker(self, **flags):
        """A worker that has imported the folder's files, and their cases."""
        from adaptbench.sources.inventory import take_inventory
        from adaptbench.sources.request import Request
        from adaptbench.workers.forked import ForkedWorker

        variables = self.env | {"PYTHONDONTWRITEBYTECODE": ""}
        with closing(ForkedWorker(print, variables, cwd=self.folder)) as worker:
            yield worker, take_inventory(worker, Request([self.folder], {}, flags, {}, [])).cases

    def record(self, name="results.json"):
        return json.loads((self.folder / name).read_bytes())

    def leave_unfinished(self):
        """As if the run had been killed after its last result."""
        from tests.support import records

        record = self.record()
        record["summary"]["complete"] = False
        (self.folder / "results.json").write_text(json.dumps(records.sealed(record)))

    def log(self):
        file = self.folder / "log"
        return [line.split() for line in file.read_text().splitlines()] if file.exists() else []

    def files(self):
        return sorted(path.name for path in self.folder.iterdir() if path.name not in _BYPRODUCTS)


class ProjectOnFakeGpus(Project):
    """See fake_gpus.py."""

    def __init__(self, folder):
        super().__init__(folder, "tests.support.fake_gpus")
        self.env.pop("CUDA_VISIBLE_DEVICES", None)

    def write(self, source, name="bench_it.py", **how):
        installing = "\nfrom tests.support.fake_gpus import install\ninstall()\n"
        super().write(textwrap.dedent(source) + installing, name, **how)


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


def measure(worker, case):
    """The outcome of one whole round."""
    from adaptbench.workers.jobs import Job

    return worker.run(Job(case, "whole", case.settings, extras=True), lambda progress: None)
