"""The one type of warning, about a figure or about a file."""

from dataclasses import dataclass

from adaptbench.text import shortened, whole_of

UNFINISHED = "unfinished"  # the code on a figure whose rounds were cut short


@dataclass(frozen=True)
class ResultWarning:
    """A warning: a stable `code`, and a `message` with what was seen and what to do."""

    code: str
    message: str

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


def reworded(warning: ResultWarning, message: str) -> ResultWarning:
    """It keeps the list that the old message had cut short."""
    return ResultWarning(warning.code, shortened(message, whole_of(warning.message)))
