"""A capture's operations and modules as problems, in SOL-ExecBench's format."""

import inspect
import json
import re
from collections.abc import Sequence
from dataclasses import astuple
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec
import torch

from adaptbench.capturing.calls import Call, Use
from adaptbench.capturing.operands import Operand, draw, span_of
from adaptbench.capturing.programs import Program, programs
from adaptbench.errors import UsageError, require_empty
from adaptbench.grouping import grouped
from adaptbench.record.naming import unique

_IMPORTS = "from typing import Any\n\nimport torch"


def save(calls: Sequence[Call], folder: Path, *, real_weights: bool) -> list[Path]:
    """A folder for each, those that take the most time first."""
    require_empty(folder)
    problems = grouped(
        programs(calls), lambda each: (each.name, each.source, *map(_form, each.inputs.values()))
    )
    problems.sort(key=lambda alike: -sum(each.secs for each in alike))
    is_stored = (_is_stored(*pair, real_weights) for alike in problems for pair in alike[0].inputs.values())
    if any(is_stored) and not find_spec("safetensors"):
        raise UsageError("Saving indices, masks or real weights needs the package safetensors.")
    names = unique((re.sub(r"\W", "_", alike[0].name).strip("_") for alike in problems), "{}_{}")
    try:
        for name, alike in zip(names, problems, strict=True):
            _save_problem(folder / name, grouped(alike, _shapes), real_weights)
    except OSError as error:
        raise UsageError(f"Cannot save the problems in {folder}: {error.strerror}.") from None
    return [folder / name for name in names]


def _save_problem(folder: Path, workloads: list[list[Program]], real_weights: bool) -> None:
    """`workloads` has the calls of each shape."""
    first, shapes = workloads[0][0], [_shapes(calls[0]) for calls in workloads]
    axes: dict[tuple[int, ...], str] = {}  # Those that are equal in every workload are one.
    specs = [
        {
            "shape": [axes.setdefault(sizes, f"n{len(axes)}") for sizes in zip(*own, strict=True)],
            "dtype": str(use.layout[3]).removeprefix("torch."),
        }
        for own, use in zip(
            zip(*shapes, strict=True),
            (*(use for _, use in first.inputs.values()), *first.outputs),
            strict=True,
        )
    ]
    drawn = [
        f'"{name}": draw([{", ".join(f"n[{axis!r}]" for axis in spec["shape"])}], {operand.dtype}, device, '
        f"{', '.join(f'{number:.6g}' for number in astuple(operand.values))}),"
        for (name, (operand, use)), spec in zip(first.inputs.items(), specs, strict=False)
        if not _is_stored(operand, use, real_weights)
    ]
    make = "\n        ".join(["def make_inputs(n, device):\n    return {", *drawn]) + "\n    }"
    definition = {
        "name": folder.name,
        "description": f"{first.name}, as a step of a model calls it.",
        "axes": {
            name: {"type": "var"} if len(set(sizes)) > 1 else {"type": "const", "value": sizes[0]}
            for sizes, name in axes.items()
        },
        "inputs": dict(zip(first.inputs, specs, strict=False)),
        "outputs": {f"y{place}": spec for place, spec in enumerate(specs[len(first.inputs) :])},
        "custom_inputs_entrypoint": "make_inputs",
        "reference": "\n\n\n".join((_IMPORTS, first.source, make, inspect.getsource(draw))),
    }
    folder.mkdir(parents=True)
    lines = [
        {
            "uuid": f"{folder.name}-{number}",
            "axes": {name: sizes[number] for sizes, name in axes.items() if len(set(sizes)) > 1},
            "inputs": _inputs(calls[0], folder / f"inputs-{number}.safetensors", real_weights),
            "calls": len(calls),
            "warmth": msgspec.to_builtins(calls[len(calls) // 2].warmth),
        }
        for number, calls in enumerate(workloads)
    ]
    (folder / "reference.py").write_text(str(definition["reference"]), "utf-8")  # for people to read
    (folder / "workload.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    (folder / "definition.json").write_text(json.dumps(definition, indent=2))


def _inputs(program: Program, file: Path, real_weights: bool) -> dict[str, Any]:
    """It writes those that are stored."""
    stored = {
        name: _memory(operand, use).view(operand.as_dense()[0]).clone()
        for name, (operand, use) in program.inputs.items()
        if _is_stored(operand, use, real_weights)
    }
    if stored:
        from safetensors.torch import save

        file.write_bytes(save(stored))
    return {
        name: {"type": "safetensors", "path": file.name, "tensor_key": name}
        if name in stored
        else {"type": "custom"}
        for name in program.inputs
    }


def _is_stored(operand: Operand, use: Use, real_weights: bool) -> bool:
    if use.weight is not None:
        return real_weights
    return operand.real is not None and (real_weights or not use.is_of_weights or operand.dtype == torch.bool)


def _memory(operand: Operand, use: Use) -> Any:
    if use.weight is None:
        return operand.real
    count = span_of(operand.shape, operand.strides)
    return use.weight.detach().view(operand.dtype).as_strided((count,), (1,), use.layout[0]).cpu()


def _form(given: tuple[Operand, Use]) -> object:
    operand, use = given
    return operand.dtype, len(operand.shape), operand.real is None, use.is_of_weights


def _shapes(program: Program) -> tuple[tuple[int, ...], ...]:
    inputs = (operand.as_dense()[0] for operand, _ in program.inputs.values())
    return *inputs, *(use.layout[1] for use in program.outputs)
