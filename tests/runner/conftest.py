import pytest

from tests.support.running import Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def fake_gpus(tmp_path):
    """A project on made-up GPUs; see tests/support/fake_gpus.py."""

    class WithFakeGpus(Project):
        def write(self, source, name="bench_it.py"):
            super().write(source, name)
            with open(self.folder / name, "a") as file:
                file.write("\nfrom tests.support.fake_gpus import install\ninstall()\n")

    project = WithFakeGpus(tmp_path, "tests.support.fake_gpus")
    project.env.pop("CUDA_VISIBLE_DEVICES", None)
    return project
