"""What was recorded of a step."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from adaptbench.capturing.operands import Operand
from adaptbench.record.capture_model import Touch


class Use(NamedTuple):
    """One tensor of a call. Two with the same `view` are the same tensor."""

    storage: int  # a number that no later allocation gets, unlike its address
    layout: tuple[Any, ...]  # the offset, shape, strides and dtype
    nbytes: int  # that the call moves
    is_read: bool
    is_written: bool
    weight: Any  # the parameter or the buffer, if it is one or lies in one
    is_of_weights: bool  # It was computed from those alone.

    @property
    def view(self) -> tuple[int, tuple[Any, ...]]:
        return self.storage, self.layout


class Place(NamedTuple):
    """Stands for a call's input among its arguments."""

    number: int


@dataclass(eq=False)
class Kind:
    """An operation with its shapes and its other arguments."""

    operation: Any
    arguments: tuple[Any, dict[str, Any]]  # with places for the tensors
    operands: list[Operand]
    flops: dict[str, float] | None = None  # by dtype. None if it has many, but no formula.
    paths: list[str] = field(default_factory=list)  # to its outputs in what it returns, such as "[0]"
    alone_secs: float | None = None

    @property
    def is_pytorchs(self) -> bool:
        """Another's may need values that we cannot know of, or wait for other ranks."""
        return bool(self.operation.namespace == "aten")

    def with_inputs(self, inputs: list[Any]) -> tuple[Any, dict[str, Any]]:
        filled: tuple[Any, dict[str, Any]] = torch.utils._pytree.tree_map(
            lambda leaf: inputs[leaf.number] if isinstance(leaf, Place) else leaf,
            self.arguments,
            is_leaf=lambda part: isinstance(part, Place),
        )
        return filled


@dataclass(eq=False)
class Scope:
    """One call of a module."""

    name: str  # of its class
    parent: "Scope | None"

    def chain(self) -> Iterator["Scope"]:
        yield self
        yield from self.parent.chain() if self.parent else ()


class Piece(NamedTuple):
    """A kernel or a transfer. On the host, all of a call."""

    name: str
    secs: float


@dataclass(eq=False)
class Call:
    """One that has no kind stands for the kernels between two operations, or those of one that is opaque."""

    scope: Scope | None
    is_backward: bool
    kind: Kind | None = None
    inputs: list[Use] = field(default_factory=list)
    outputs: list[Use] = field(default_factory=list)
    made: set[int] = field(default_factory=set)  # the storages
    warmth: list[Touch] = field(default_factory=list)
    pieces: list[Piece] = field(default_factory=list)  # A view has none.

    @property
    def secs(self) -> float:
        return sum(piece.secs for piece in self.pieces)

    @property
    def nbytes(self) -> int:
        return sum(use.nbytes * (use.is_read + use.is_written) for use in (*self.inputs, *self.outputs))
