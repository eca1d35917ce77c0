import pytest

from tests.support.suites import isolated


@pytest.fixture
def project(tmp_path, monkeypatch):
    with isolated(tmp_path, monkeypatch) as made:
        yield made
