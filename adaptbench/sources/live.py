"""What the sources have in common whose callables are already in the caller's process."""

from typing import Self

from adaptbench.suite.selection import Declared


class LiveSource:
    """It is open from the start, and its maker knows its cases."""

    def preload(self) -> frozenset[str]:
        return frozenset()

    def open(self) -> Self:
        return self

    def declared(self) -> list[Declared]:
        return []
