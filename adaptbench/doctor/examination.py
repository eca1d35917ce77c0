"""The whole examination, as a document."""

from dataclasses import asdict
from typing import Any

from adaptbench.doctor import hardware, software
from adaptbench.version import __version__


def examine() -> dict[str, Any]:
    findings = list(software.examine())
    if not any(finding.status == "fail" for finding in findings):
        findings += hardware.examine()
    findings.append(software.host_timer())
    fit = not any(finding.status in ("warn", "fail") for finding in findings)
    return {"version": __version__, "fit": fit, "checks": [asdict(finding) for finding in findings]}
