from importlib.util import find_spec

import pytest

from benchmarks.loopback_cluster import DaskCluster
from tests.support.running import Project

# A worker's variables say what its made-up GPUs are. Only the benchmarks' process has them.
_FAKE_GPUS = """
from tests.support import fake_gpus
if "MODEL" in os.environ:
    for gpu in fake_gpus.GPUS:
        gpu |= {"name": os.environ["MODEL"], "driver_version": os.environ.get("DRIVER", "580.1")}
    fake_gpus.install()
"""


class Submitter(Project):
    """The workers have other folders than this, so `log` takes its full path."""

    def write(self, source, name="bench_it.py"):
        super().write(source, name)
        file = self.folder / name
        text = file.read_text().replace('open("log"', f"open({str(self.folder / 'log')!r}")
        file.write_text(text + _WORKER + _FAKE_GPUS)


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
    project.env |= {"ADAPTBENCH_LOCK_DIR": str(tmp_path), "LOG": str(project.folder / "log")}
    return project


@pytest.fixture
def cluster(project, tmp_path):
    """With no workers yet. The project's runs go to it."""
    with DaskCluster(tmp_path / "cluster", project.env) as cluster:
        (project.folder / "pyproject.toml").write_text(f'[tool.adaptbench]\ncluster = "{cluster.address}"\n')
        yield cluster
