import subprocess
import sys
from importlib.util import find_spec

import pytest

from benchmarks.loopback_cluster import DaskCluster
from tests.support import warm
from tests.support.running import Project

# A worker's variables say what its made-up GPUs are. Only the benchmarks' process has them.
_FAKE_GPUS = """
if "MODEL" in os.environ:
    from tests.support import fake_gpus
    for gpu in fake_gpus.GPUS:
        gpu |= {"name": os.environ["MODEL"], "driver_version": os.environ.get("DRIVER", "580.1")}
    fake_gpus.install()
"""
# Dask watches and profiles itself many times a second, and loads web pages that nobody reads here.
_IDLE_DASK = {
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "60s",
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__WORKER__HTTP__ROUTES": "[]",
    "DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES": "[]",
    "OPENBLAS_NUM_THREADS": "1",  # Its threads would spin in each new Python.
}


class Submitter(Project):
    """The workers have other folders than this, so `log` takes its full path."""

    def write(self, source, name="bench_it.py"):
        super().write(source, name)
        file = self.folder / name
        text = file.read_text().replace('open("log"', f"open({str(self.folder / 'log')!r}")
        file.write_text(text + _WORKER + _FAKE_GPUS)

    def start(self, *words, command="run", **_):
        program = [sys.executable, "-m", self.program, command, *words]
        return warm.Popen(
            program, cwd=self.folder, env=self.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )


_WORKER = """
WORKER = int(os.environ.get("DASK_WORKER_PID", 0))

def wait_for(count, column=0):
    while len({line.split()[column] for line in open(LOG)}) < count:
        time.sleep(0.02)

def hold():
    while not os.path.exists(LOG + ".go"):
        time.sleep(0.02)

LOG = os.environ["LOG"]
"""


@pytest.fixture
def project(tmp_path):
    if find_spec("distributed") is None:
        pytest.skip("needs Dask")
    (tmp_path / "project").mkdir()
    project = Submitter(tmp_path / "project", "benchmarks.loopback_cluster")
    project.env.pop("CUDA_VISIBLE_DEVICES", None)
    project.env |= _IDLE_DASK | {"ADAPTBENCH_LOCK_DIR": str(tmp_path), "LOG": str(project.folder / "log")}
    return project


@pytest.fixture
def cluster(project, tmp_path):
    """With no workers yet. The project's runs go to it."""
    with DaskCluster(tmp_path / "cluster", project.env, popen=warm.Popen) as cluster:
        (project.folder / "pyproject.toml").write_text(f'[tool.adaptbench]\ncluster = "{cluster.address}"\n')
        yield cluster
