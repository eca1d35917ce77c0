"""What a Result and a Run need from the packages above the record. The package's `__init__` supplies it."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal

Form = Literal["text", "html"]


class Hooks:
    render: ClassVar[Callable[[Any, Form], str]]
    speedup_interval: ClassVar[Callable[[Any, Any], tuple[float, float] | None]]


class Displayed:
    """Shows itself at the prompt and in a notebook."""

    __slots__ = ()

    def __repr__(self) -> str:
        return Hooks.render(self, "text")

    def _repr_html_(self) -> str:
        return Hooks.render(self, "html")
