import gc
import os

import pytest

from adaptbench.errors import NoGpuError
from tests.support.running import Project, ProjectOnFakeGpus


def pytest_collection_modifyitems(items):
    needing = [item for item in items if item.get_closest_marker("gpu")]
    if not needing:
        return
    from adaptbench.backends.cuda.info import visible_gpus

    try:
        visible_gpus()
    except NoGpuError as error:
        for item in needing:
            item.add_marker(pytest.mark.skip(reason=str(error)))


def pytest_collection_finish():
    gc.freeze()  # Or each of the many garbage collections would look through all that the tests import.


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    """Tests neither read nor fill the user's cache of kernels and ceilings."""
    os.environ["ADAPTBENCH_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def torch():
    module = pytest.importorskip("torch")
    module.manual_seed(0)
    threads = module.get_num_threads()
    module.set_num_threads(1)  # A pool would spin beside the other tests.
    yield module
    module.set_num_threads(threads)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def fake_gpus(tmp_path):
    return ProjectOnFakeGpus(tmp_path)


@pytest.fixture
def fake_gpu(monkeypatch):
    from adaptbench.backends.cuda.driver.memory import usage
    from tests.support import fake_cuda

    if usage.held_bytes:  # An earlier test's garbage, if freed later, would come off this one's figures.
        gc.collect()
    yield fake_cuda.install(monkeypatch)
    fake_cuda.forget_the_gpu()
