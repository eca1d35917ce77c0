"""Some recorded calls as the text of a function: one operation, or all of a module's."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from adaptbench.capturing.calls import Call, Scope, Use
from adaptbench.capturing.counting import name_of
from adaptbench.capturing.operands import Operand
from adaptbench.grouping import grouped
from adaptbench.record.capture_model import Touch

_MOST_OPERATIONS = 64  # More are a model's job, and no kernel's.
_MOST_INPUTS = 32
_FOLLOWS_VALUES = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
_OPAQUE = re.compile("workspace|reserve")  # Random values would not do for such an argument.
_STATE_ELEMENTS = 2  # Attention also returns its generator's state, which holds anything without dropout.


@dataclass(frozen=True)
class Program:
    name: str
    source: str  # of `run`, which takes contiguous inputs
    inputs: dict[str, tuple[Operand, Use]]
    outputs: list[Use]
    warmth: list[Touch]
    secs: float


class _Name(str):
    def __repr__(self) -> str:
        return self


def programs(calls: Sequence[Call]) -> Iterator[Program]:
    readers: dict[int, list[tuple[Call, Use]]] = defaultdict(list)
    within: dict[Scope, list[Call]] = defaultdict(list)
    for call in calls:
        for use in call.inputs:
            readers[use.storage].append((call, use))
        for scope in call.scope.chain() if call.scope and not call.is_backward else ():
            within[scope].append(call)
    for call in calls:
        if call.kind and call.pieces:
            read = [
                use for use in call.outputs if any(other is not call for other, _ in readers[use.storage])
            ]
            written = [use for use in call.inputs if use.is_written]
            yield from _program(name_of(call.kind.operation), [call], [*(call.outputs[:1] or written), *read])
    # A module that only wraps another has the same calls.
    for scope, *_ in grouped(within, lambda scope: tuple(within[scope])):
        own = within[scope]
        if 1 < len([call for call in own if call.pieces]) <= _MOST_OPERATIONS:
            yield from _program(scope.name, own, _results(own, readers))


def _results(own: list[Call], readers: dict[int, list[tuple[Call, Use]]]) -> list[Use]:
    """What the rest of the forward pass reads of theirs, what nothing reads, and inputs that they write."""
    calls = [call for call in own if call.kind and name_of(call.kind.operation) != "detach"]  # autograd's
    made, known = (
        {s for call in calls for s in call.made},
        {use.view for call in calls for use in call.outputs},
    )
    taken = {
        use.view
        for call in calls
        for use in call.inputs
        if use.view not in [out.view for out in call.outputs]
    }
    read_later = [
        use
        for storage in sorted(made)
        for call, use in readers[storage]
        if call not in own and not call.is_backward and use.view in known
    ]
    # An operation's further outputs are for its backward pass, but not so a view's.
    ends = (use for call in calls for use in (call.outputs[:1] if call.pieces else call.outputs))
    unread = [use for use in ends if use.storage in made and use.view not in taken]
    inputs = {use.storage: use for call in reversed(calls) for use in call.inputs if use.storage not in made}
    written = [
        inputs[use.storage]
        for call in calls
        for use in call.inputs
        if use.is_written and use.storage in inputs
    ]
    return [*unread, *read_later, *written]


def _program(name: str, calls: list[Call], results: list[Use]) -> Iterator[Program]:
    """None, where the calls cannot be repeated on other values."""
    names: dict[object, _Name] = {}
    inputs: dict[str, tuple[Operand, Use]] = {}
    lines: list[str] = []
    made: set[int] = set()
    for number, call in enumerate(calls):
        if not (kind := call.kind) or not kind.is_pytorchs:
            return
        if _FOLLOWS_VALUES.intersection(kind.operation.tags) and name_of(kind.operation) != "index":
            return
        if any(_OPAQUE.match(argument.name) for argument in kind.operation._schema.arguments):
            return
        for operand, use in zip(kind.operands, call.inputs, strict=True):
            if use.view not in names:
                if use.storage in made:
                    return
                names[use.view] = own = _Name(f"{'weight' if use.weight is not None else 'x'}{len(inputs)}")
                inputs[own] = operand, use
                lines += [f"{own} = {own}{view}"] if (view := operand.as_dense()[1]) else []
        args, kwargs = kind.with_inputs([names[use.view] for use in call.inputs])
        words = [*map(_text, args), *(f"{key}={_text(value)}" for key, value in kwargs.items())]
        lines.append(f"t{number} = " * bool(call.outputs) + f"torch.ops.{kind.operation}({', '.join(words)})")
        names |= {
            use.view: _Name(f"t{number}{path}") for use, path in zip(call.outputs, kind.paths, strict=True)
        }
        made |= call.made
    outputs = list(
        {use.view: use for place, use in enumerate(results) if not place or _holds_values(use)}.values()
    )
    if 0 < len(inputs) <= _MOST_INPUTS and outputs:
        lines.append(f"return {', '.join(names[use.view] for use in outputs)}")
        source = "\n    ".join([f"def run({', '.join(inputs)}):", *lines])
        source = source.replace("DEVICE", f"{next(iter(inputs))}.device")
        secs = sum(call.secs for call in calls)
        yield Program(
            name, source, inputs, outputs, _warmth(calls, [use for _, use in inputs.values()]), secs
        )


def _holds_values(use: Use) -> bool:
    return math.prod(use.layout[1]) > (0 if use.layout[3].is_floating_point else _STATE_ELEMENTS)


def _warmth(calls: list[Call], inputs: list[Use]) -> list[Touch]:
    """As the first that does any work finds the cache."""
    first, places = (
        next(call for call in calls if call.pieces),
        {use.storage: n for n, use in enumerate(inputs)},
    )
    own = {number: places.get(use.storage) for number, use in enumerate(first.inputs)}
    return [Touch(own.get(touch.operand), touch.bytes, touch.written) for touch in first.warmth]  # type: ignore[arg-type]


def _text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_text, value))}]"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    return "DEVICE" if isinstance(value, torch.device) else repr(value)
