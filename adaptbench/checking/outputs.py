"""What a call returned, as named arrays, and which of them belongs to which of the reference's."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from adaptbench.checking.arrays import Array, as_array
from adaptbench.checking.dtypes import JITTER
from adaptbench.engine.checking import Mismatch
from adaptbench.errors import UsageError
from adaptbench.frameworks.backward import Gradients

_TELLING_ELEMENTS = 16  # Two tensors that agree in so many are taken for copies.


@dataclass(frozen=True, eq=False)
class Leaf:
    """It stands for a tensor's gradient, where other outputs have a name."""

    tensor: Any
    some_values: Any = field(repr=False)  # as they were in the pass

    @classmethod
    def of(cls, tensor: Any) -> "Leaf | None":
        array = as_array(tensor)
        return cls(tensor, array.thinned(_TELLING_ELEMENTS).values().astype(float)) if array else None

    def __str__(self) -> str:
        return f"the gradient of the {tuple(self.tensor.shape)} tensor"

    def may_be_copy_of(self, other: "Leaf") -> bool:
        if self.tensor.shape != other.tensor.shape:
            return False
        return np.allclose(self.some_values, other.some_values, rtol=JITTER, atol=1e-7)  # float16's least


Key = str | Leaf
Outputs = dict[Key, Array]


def outputs_of(returned: object, who: str = "callable") -> Outputs:
    outputs = dict(_named(returned, "output", who))
    if not outputs:
        raise _unusable(who, "no gradient" if isinstance(returned, Gradients) else "nothing")
    return outputs


def copied(outputs: Outputs) -> Outputs:
    return {key: array.copy() for key, array in outputs.items()}


def paired(
    own: Mapping[Key, object], wanted: Mapping[Key, object], leaves: list[Any]
) -> dict[Key, list[Key]]:
    """Each key of the callable's with those of the reference's that it may be, the likeliest first.

    `leaves` are the tensors that the callable holds. Two models may have copies of each other's weights, of
    which many start alike.
    """
    ours, theirs = ([key for key in side if isinstance(key, Leaf)] for side in (own, wanted))
    if not ours:
        if own.keys() != wanted.keys():
            raise Mismatch(f"the callable returned {_listed(own)}, and the reference {_listed(wanted)}")
        return {key: [key] for key in own}
    by_id = {id(leaf.tensor): leaf for leaf in theirs}
    pairs: dict[Key, list[Key]] = {
        leaf: [by_id.pop(id(leaf.tensor))] for leaf in ours if id(leaf.tensor) in by_id
    }
    left, taken = [leaf for leaf in ours if leaf not in pairs], Counter[Key]()
    for leaf in left:
        if copies := [other for other in by_id.values() if leaf.may_be_copy_of(other)]:
            first, *_ = pairs[leaf] = sorted(copies, key=taken.__getitem__)
            taken[first] += 1
    if len(pairs) == len(ours) and (missing := [other for other in by_id.values() if not taken[other]]):
        have_one = {id(leaf.tensor) for leaf in ours}
        for tensor in (tensor for tensor in leaves if id(tensor) not in have_one):
            if (held := Leaf.of(tensor)) and any(map(held.may_be_copy_of, missing)):
                raise Mismatch(f"the callable's backward pass does not give {held}")
    if not pairs:
        raise Mismatch("none of its gradients is for a tensor that the reference's are for, or a copy of one")
    return pairs


def _named(value: object, name: str, who: str) -> Iterator[tuple[Key, Array]]:
    if isinstance(value, Gradients):
        for leaf in value.leaves:
            if (gradient := as_array(leaf.grad)) and (named := Leaf.of(leaf)):
                yield named, gradient
    elif isinstance(value, tuple | list | Mapping):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _named(item, f"{name}[{key!r}]", who)
    elif array := as_array(value):
        yield name, array
    elif value is not None:
        raise _unusable(who, f"a {type(value).__name__}" + ("" if name == "output" else f" as {name}"))


def _unusable(who: str, what: str) -> Exception:
    message = (
        f"{who} returned {what}, but reference= compares numbers, arrays of NumPy, PyTorch, CuPy, JAX "
        "or adaptbench.cuda, and tuples of them. Return the output, or use check="
    )
    return UsageError(f"The {message}.") if who == "reference" else Mismatch(f"the {message}")


def _listed(outputs: Mapping[Key, object]) -> str:
    first, *others = outputs
    return f"{first} to {others[-1]}" if others else "one value" if first == "output" else str(first)
