import pytest

from tests.support.repositories import BENCHMARK, Repository


@pytest.fixture
def empty(tmp_path):
    return Repository(tmp_path)


@pytest.fixture
def repo(empty):
    """One commit, in which `work` takes mylib.SECS: 1 ms."""
    empty.write("mylib.py", "SECS = 1e-3")
    empty.write("benchmarks/bench_it.py", BENCHMARK)
    empty.commit()
    return empty
