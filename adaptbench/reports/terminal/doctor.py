"""The doctor's findings, for people."""

from collections.abc import Iterator, Mapping
from typing import Any

from adaptbench.reports.terminal.screen import Line, Screen

_STYLES = {"pass": "green", "note": "cyan", "warn": "yellow", "fail": "bold red"}
_MARGIN = 6


def doctor_lines(examination: Mapping[str, Any], screen: Screen) -> Iterator[Line]:
    for check in examination["checks"]:
        yield [(check["status"].ljust(_MARGIN), _STYLES[check["status"]]), (check["name"], "bold")]
        for text in check["message"].split("\n"):
            yield from screen.paragraph(text, "", indent=_MARGIN)
        if check["advice"]:
            yield from screen.paragraph(check["advice"], "dim", indent=_MARGIN)
    if examination["fit"]:
        verdict = "This machine is fit to measure GPU kernels on."
    elif any(check["status"] == "fail" for check in examination["checks"]):
        verdict = "This machine cannot measure GPU kernels as it is. It can time host code."
    else:
        verdict = "This machine can measure GPU kernels, but mend the warnings before you trust the figures."
    yield []
    yield from screen.paragraph(verdict, "bold")
