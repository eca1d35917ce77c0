"""The pytest plugin. Every pytest run loads this file, so the rest is imported only once it is needed.

It must also load under a pytest that is too old for the fixture, and stay out of that one's way.
"""

from __future__ import annotations

import os
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from adaptbench.pytest_plugin.fixture import Fixture

_IS_SUPPORTED = hasattr(pytest, "StashKey")
_TOO_OLD = f"needs pytest 7 or later, and this is {pytest.__version__}. Run pip install --upgrade pytest."
if _IS_SUPPORTED:
    _FIXTURE = pytest.StashKey["Fixture"]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("adaptbench").addoption(
        "--adaptbench-json", metavar="PATH", help="Write the adaptbench fixture's results here, as JSON."
    )


def pytest_configure(config: pytest.Config) -> None:
    if not _IS_SUPPORTED:
        if config.getoption("adaptbench_json") is not None:
            raise pytest.UsageError(f"--adaptbench-json {_TOO_OLD}")
        return
    from adaptbench.pytest_plugin.collector import Collector

    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Collector(config), "adaptbench-collector")


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    """Tell an xdist worker which GPUs it inherits, so that it can tell whether it was given its own."""
    node.workerinput["adaptbench_devices"] = os.environ.get("CUDA_VISIBLE_DEVICES")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    """Put a test's figures on its report, which xdist carries to the controller."""
    report = (yield).get_result()
    if report.when == "call" and hasattr(item.config, "workerinput"):
        report.adaptbench_devices = [
            item.config.workerinput["workerid"],
            os.environ.get("CUDA_VISIBLE_DEVICES"),
        ]
    fixture = item.stash.get(_FIXTURE, None) if _IS_SUPPORTED else None
    if fixture is not None and fixture.has_entries:
        report.adaptbench = fixture.hand_over(test_failed=report.failed)
    elif (
        _IS_SUPPORTED
        and "adaptbench" in getattr(item, "fixturenames", ())
        and not report.passed
        and report.when != "teardown"
    ):
        from adaptbench.pytest_plugin import identity, unmeasured

        report.adaptbench = unmeasured.parcel(
            report, identity.identify(item, None, 1), identity.position(item)
        )


@pytest.fixture(name="adaptbench")
def adaptbench_fixture(request: pytest.FixtureRequest) -> Fixture:
    """adaptbench(fn, check=...) measures as adaptbench.measure does, and adds to the summary."""
    if not _IS_SUPPORTED:
        pytest.fail(f"The adaptbench fixture {_TOO_OLD}", pytrace=False)
    from adaptbench.pytest_plugin.fixture import Fixture

    fixture = request.node.stash[_FIXTURE] = Fixture(request.node)
    return fixture
