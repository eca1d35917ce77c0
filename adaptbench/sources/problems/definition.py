"""SOL-ExecBench and FlashInfer Trace: a definition in JSON, and a workload on each line of another file."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from adaptbench.errors import UsageError
from adaptbench.frameworks.signatures import signature_of
from adaptbench.record.capture_model import Touch
from adaptbench.record.naming import unique
from adaptbench.sources.problems import solution, tensors
from adaptbench.sources.problems.axes import Axis, resolve
from adaptbench.sources.problems.problem import (
    Entrant,
    Function,
    Problem,
    Stated,
    Workload,
    defined,
    imported,
    label_of,
    lay_out,
    read_bytes,
    reading,
)

_MOST_CALLS, _MOST_TOUCHES = 10**9, 1000  # far more than a capture writes
_Bound = Annotated[float, Meta(ge=0)]


class _Definition(Struct):
    name: str
    inputs: dict[str, tensors.Spec]
    outputs: dict[str, tensors.Spec]
    reference: str
    axes: dict[str, Axis] = {}
    op_type: str | None = None
    custom_inputs_entrypoint: str | None = None


class _Input(Struct):
    type: Literal["random", "scalar", "safetensors", "custom"] = "random"
    value: bool | int | float | None = None
    path: str = ""
    tensor_key: str = ""


class _Tolerance(Struct):
    """What a line leaves out is as in SOL-ExecBench."""

    max_rtol: _Bound = 0.01
    max_atol: _Bound = 0.01
    required_matched_ratio: Annotated[float, Meta(ge=0, le=1)] = 0.99
    max_error_cap: _Bound | None = None


class _Line(Struct):
    axes: dict[str, int] = {}
    inputs: dict[str, _Input] = {}
    tolerance: _Tolerance | None = None
    calls: Annotated[int, Meta(ge=1, le=_MOST_CALLS)] | None = None
    warmth: Annotated[list[Touch], Meta(max_length=_MOST_TOUCHES)] = []


class Definition(Problem):
    format = "trace"

    def __init__(self, file: Path) -> None:
        with reading(file):
            self._own = own = msgspec.convert(json.loads(read_bytes(file)), _Definition)
        if own.op_type == "sampling":
            raise UsageError(
                f"{own.name} draws random samples, so its outputs cannot be held to a reference."
            )
        self._is_sol = os.path.exists(listed := file.with_name("workload.jsonl"))
        listed = listed if self._is_sol else _workloads_in_data_set(file, own.name)
        self.name, self.files = own.name, [file, listed]
        found = list(self._lines(listed))
        if not found:
            raise UsageError(f"{listed} has no workloads.")
        labels = unique(label_of(line.axes) or "fixed" for _, line in found)
        self.workloads = [
            Workload(
                label,
                given,
                tolerance=Stated(*msgspec.structs.astuple(line.tolerance)) if line.tolerance else None,
                calls=line.calls,
                warmth=line.warmth,
            )
            for label, (given, line) in zip(labels, found, strict=True)
        ]

    def candidates_in(self, folder: Path) -> list[Path]:
        solutions = (file for file in folder.rglob("[!.]*.json") if not _is_hidden(file.relative_to(folder)))
        own = [file for file in super().candidates_in(folder) if file.name != "reference.py"]
        return sorted([*own, *(file for file in solutions if solution.may_be_for(file, self.name))])

    def solution_name(self, file: Path) -> str | None:
        with suppress(UsageError):
            return solution.read(file).name if file.suffix == ".json" else None
        return None

    def load(self, folder: Path) -> None:
        # Triton reads a kernel from its file.
        lay_out(folder, {"reference.py": self._own.reference.encode()})
        self._module = imported(folder / "reference.py")

    def reference(self, device: Any) -> Function:
        return self._returning_tensors(defined(self._module, "run"), device)

    def candidate(self, file: Path, folder: Path, device: Any) -> Entrant:
        if file.suffix == ".json":
            entrant = solution.build(solution.read(file), file.parent, folder)
        else:
            function = defined(imported(file), "run")
            entrant = Entrant(function, _needed_arguments(function) > len(self._own.inputs))
        return (
            entrant if entrant.takes_outputs else Entrant(self._returning_tensors(entrant.function, device))
        )

    def make_inputs(self, workload: Workload, seed: int, device: Any) -> tuple[object, ...]:
        own, line = self._own, msgspec.convert(workload.given, _Line)
        sizes = resolve(own.axes, line.axes)
        inputs = {name: line.inputs.get(name, _Input()) for name in own.inputs}
        made: dict[str, Any] = {name: each.value for name, each in inputs.items() if each.type == "scalar"}
        if wanted := [name for name, each in inputs.items() if each.type == "custom"]:
            custom = defined(self._module, own.custom_inputs_entrypoint or "custom_inputs_entrypoint")
            given = custom(sizes | made, device)
            made |= {
                name: given[name].to(device) if hasattr(given[name], "to") else given[name] for name in wanted
            }
        for name, each in inputs.items():
            if each.type == "safetensors":
                made[name] = tensors.stored(self._blob(each.path), each.tensor_key, device)
            elif each.type == "random":
                made[name] = tensors.random(name if self._is_sol else "", own.inputs[name], sizes, device)
        return tuple(made[name] for name in own.inputs)

    def _lines(self, file: Path) -> Iterator[tuple[Any, _Line]]:
        data, own = read_bytes(file), self._own
        with reading(file):
            texts = data.decode(json.detect_encoding(data)).split("\n")
        for number, text in enumerate(texts, 1):
            with reading(f"line {number} of {file}"):
                if text.strip():
                    given = msgspec.convert(json.loads(text), dict[str, Any])
                    given = given.get("workload", given)  # FlashInfer wraps it in a trace.
                    line = msgspec.convert(given, _Line)
                    for spec in own.inputs.values():
                        spec.extents(resolve(own.axes, line.axes))
                    self.files += (
                        self._blob(i.path) for i in line.inputs.values() if i.type == "safetensors"
                    )
                    yield given, line

    def _blob(self, path: str) -> Path:
        """It is named from the data set's root, which is some way above the definition."""
        named = os.environ.get("FLASHINFER_TRACE_DIR")
        roots = [*self.files[0].resolve().parents, *([Path(named)] if named else []), Path.cwd()]
        for file in (root / path for root in roots):
            if os.path.isfile(file):
                return file
        raise ValueError(f"{path} is in no folder above the definition, nor in FLASHINFER_TRACE_DIR")

    def _returning_tensors(self, function: Function, device: Any) -> Function:
        """Outputs may come by name, and one without a shape as a number."""
        import torch

        specs = self._own.outputs

        def call(*arguments: object) -> object:
            returned = function(*arguments)
            if isinstance(returned, dict):
                returned = [returned.get(name) for name in specs]
            values = returned if isinstance(returned, tuple | list) else [returned]
            if len(values) != len(specs):
                return values
            return [
                torch.full((), value, dtype=spec.torch_dtype(), device=device)
                if isinstance(value, int | float)
                else value
                for value, spec in zip(values, specs.values(), strict=True)
            ]

        return call


def _workloads_in_data_set(file: Path, name: str) -> Path:
    for folder in (root / "workloads" for root in file.resolve().parents):
        for found in sorted(folder.rglob("*.jsonl") if os.path.isdir(folder) else ()):
            if found.stem == name:
                return found
    raise UsageError(f"{file} has no workload.jsonl beside it, and no workloads/…/{name}.jsonl above it.")


def _needed_arguments(function: Function) -> int:
    with suppress(ValueError):  # A compiled one may have no signature.
        parameters = signature_of(function).parameters.values()
        return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)
    return 0


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)
