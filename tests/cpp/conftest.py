import os
import shutil

import pytest

from tests.support.running import Project


@pytest.fixture
def nvcc():
    from adaptbench.cpp.nvcc import find
    from adaptbench.errors import UsageError

    try:
        if not shutil.which("g++"):
            raise UsageError("needs g++")
        return find()
    except UsageError as error:
        if os.environ.get("ADAPTBENCH_NEEDS_COMPILERS"):
            raise
        pytest.skip(str(error))


@pytest.fixture
def project(nvcc, tmp_path, tmp_path_factory, monkeypatch):
    """All the tests share one cache, across pytest-xdist's processes too, so that each file is built once."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    monkeypatch.setenv("ADAPTBENCH_CACHE_DIR", str(shared / "builds"))
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)
