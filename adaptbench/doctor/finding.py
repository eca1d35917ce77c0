"""One line of the doctor's report."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Finding:
    """`fail` stops GPU measurements, `warn` puts them in doubt, and `note` is only worth knowing."""

    name: str
    status: Literal["pass", "note", "warn", "fail"]
    message: str
    advice: str | None = None
    values: dict[str, Any] = field(default_factory=dict)
