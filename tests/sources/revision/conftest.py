import pytest

from tests.support.repositories import small_project


@pytest.fixture
def repo(tmp_path, monkeypatch):
    """It is the current folder."""
    repository = small_project(tmp_path)
    monkeypatch.chdir(repository.folder)
    return repository
