"""The one type of warning, about a figure or about a file."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ResultWarning:
    """A warning: a stable `code`, and a `message` with what was seen and what to do."""

    code: str
    message: str

    def __getitem__(self, key: str) -> str:
        """Answer as the record's own `{"code", "message"}` does."""
        return {"code": self.code, "message": self.message}[key]

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"
