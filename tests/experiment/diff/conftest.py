import pytest

from tests.support.repositories import Repository, small_project


@pytest.fixture
def empty(tmp_path):
    return Repository(tmp_path)


@pytest.fixture
def repo(tmp_path):
    return small_project(tmp_path)
