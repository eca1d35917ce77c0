"""A git repository with a small project, and the real `adaptbench diff` run in it."""

import json
import os
import subprocess
import sys
import textwrap

from tests.support import warm
from tests.support.running import ROOT, Project

# Time passes only as a benchmark says, so verdicts do not depend on the machine's load. With NumPy
# among its first imports, a side's files share one import of that and of the engine.
PRELUDE = """\
import os, sys, numpy
import adaptbench as ab
from adaptbench.backends import host as _host

def timed(state, secs):
    clock = [0.0]
    _host.perf_counter = lambda: clock[0]
    state.run(lambda: clock.__setitem__(0, clock[0] + secs))

def log(*words):
    with open(os.environ["LOG"], "a") as file:
        print(*words, file=file)

host = ab.benchmark(device="cpu", launches=4)
"""
BENCHMARK = """
    import mylib

    @host
    def work(state):
        timed(state, mylib.SECS)
"""
# Enough to see whose code ran. No ratio then counts as a regression, or as a sign of one.
ONE_PASS = ("--time-limit-secs", "0.001", "--threshold-percent", "1000")


def benchmark_of(*modules):
    """A benchmark for each module, called after it, that takes its SECS."""
    return "".join(textwrap.dedent(BENCHMARK).replace("mylib", m).replace("work", f"of_{m}") for m in modules)


class Repository:
    """`outside` is a folder beside it, and `temporary` is where diff keeps its copy."""

    program = "adaptbench"
    python = None  # another than the tests' own

    def __init__(self, parent, name="my project"):
        self.folder, self.outside, self.temporary = parent / name, parent / "outside", parent / "temporary"
        for folder in (self.folder, self.outside, self.temporary):
            folder.mkdir(exist_ok=True)
        self.env = {key: value for key, value in Project(parent).env.items() if not key.startswith("GIT_")}
        self.env |= {"TMPDIR": str(self.temporary), "LOG": str(self.outside / "log")}
        self.env["OPENBLAS_NUM_THREADS"] = "1"  # Its threads would spin in each new Python.
        self.env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CEILING_DIRECTORIES": str(parent)}
        self.git("init", "--initial-branch=main")

    def git(self, *words):
        config = ["-c", "user.name=t", "-c", "user.email=t@example.org", "-c", "protocol.file.allow=always"]
        config += ["-c", "maintenance.auto=false"]  # A newer git leaves it running in the background.
        done = subprocess.run(["git", *config, *words], cwd=self.folder, env=self.env, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode().strip()

    def write(self, name, text=""):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(PRELUDE * path.name.startswith("bench_") + textwrap.dedent(text))

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--message=A step")
        return self.git("rev-parse", "HEAD")

    def add_to_path(self, folder):
        self.env["PYTHONPATH"] = f"{folder}{os.pathsep}{self.env['PYTHONPATH']}"

    def start(self, *words, cwd="."):
        command = [self.python or sys.executable, "-P", "-m", self.program, "diff", *map(str, words)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        popen = subprocess.Popen if self.python else warm.Popen
        return popen(command, cwd=self.folder / cwd, env=self.env, start_new_session=True, **pipes)

    def run(self, *words, expect=0, cwd="."):
        with self.start(*words, cwd=cwd) as process:
            try:
                out, err = process.communicate(timeout=240)
            finally:
                process.kill()
        assert process.returncode == expect, err + out
        assert f'"{ROOT}/adaptbench' not in err, err  # no traceback of ours
        assert not list(self.temporary.glob("adaptbench-scratch-*"))
        return subprocess.CompletedProcess(words, process.returncode, out, err)

    def compare(self, *words, **options):
        """The comparison's JSON, with `verdicts` and `ratios` by name."""
        found = json.loads(self.run(*words, "--json-out", "-", **options).stdout)
        pairs = found["comparisons"]
        return found | {
            "verdicts": {pair["name"]: pair["verdict"] for pair in pairs},
            "ratios": {pair["name"]: round(pair["ratio"], 3) for pair in pairs},
        }

    def ratios(self, *words, **options):
        return self.compare(*words, *ONE_PASS, **options)["ratios"]

    def log(self):
        file = self.outside / "log"
        return [line.split() for line in file.read_text().splitlines()] if file.exists() else []

    def snapshot(self):
        """Every file, those in .git too, with its contents and its time. Any read renews a shared index's."""
        files = (path for path in self.folder.rglob("*") if path.is_file())
        return {f: (f.read_bytes(), f.stem == "sharedindex" or f.stat().st_mtime_ns) for f in files}


def small_project(parent):
    """One commit, in which `work` takes mylib.SECS: 1 ms."""
    repository = Repository(parent)
    repository.write("mylib.py", "SECS = 1e-3")
    repository.write("benchmarks/bench_it.py", BENCHMARK)
    repository.commit()
    return repository
