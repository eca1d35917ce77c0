import pytest

import adaptbench as ab


@pytest.fixture
def measure():
    return lambda fn, **keywords: ab.measure(fn, **{"device": "cpu", "launches": 5} | keywords)


@pytest.fixture
def doubt(measure):
    """The words of `weak_check`; empty for a result that is checked."""

    def of(fn, **keywords):
        result = measure(fn, **keywords)
        said = [warning.message for warning in result.warnings if warning.code == "weak_check"]
        assert result.record["checked"] == (not said)
        return "".join(said)

    return of
