"""The one type of warning, about a figure or about a file."""

from dataclasses import dataclass

UNFINISHED = "unfinished"  # the code on a figure whose rounds were cut short


@dataclass(frozen=True)
class ResultWarning:
    """A warning: a stable `code`, and a `message` with what was seen and what to do."""

    code: str
    message: str

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"
