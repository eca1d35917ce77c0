"""How a Result and a Run show themselves, at the prompt and in a notebook."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal

Form = Literal["text", "html"]


class Displayed:
    """The reports do the drawing. They lie above the record, so the package's `__init__` sets `render`."""

    __slots__ = ()
    render: ClassVar[Callable[[Any, Form], str]]

    def __repr__(self) -> str:
        return Displayed.render(self, "text")

    def _repr_html_(self) -> str:
        return Displayed.render(self, "html")
