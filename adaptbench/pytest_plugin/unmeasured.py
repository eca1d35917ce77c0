"""What skipped or failed before it could measure. Left out of the run, it would look removed on purpose."""

from typing import Any

import pytest

from adaptbench.record.io.encode import dumps


def parcel(report: pytest.TestReport | pytest.CollectReport, identity: dict[str, Any], position: int) -> str:
    """As `Fixture.hand_over` gives it."""
    if isinstance(report.longrepr, tuple):  # a skip's file, line and reason
        cause = report.longrepr[2].removeprefix("Skipped: ")
    else:
        crash = getattr(report.longrepr, "reprcrash", None)
        cause = crash.message if crash else report.longreprtext.strip().rpartition("\n")[2].removeprefix("E ")
    told = {"error": cause.strip(), "traceback": None} if report.failed else {"reason": cause.strip()}
    item = {
        "kind": "failures" if report.failed else "skipped",
        "entry": identity | told,
        "position": position,
    }
    return dumps([item | {"worker": None, "gpu": None, "packages": {}}]).decode()
