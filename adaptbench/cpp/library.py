"""A loaded library: what it declares, and what it was made from."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from adaptbench.backends.cuda.compile.parameters import KERNELS
from adaptbench.cpp import abi
from adaptbench.cpp.build import Built
from adaptbench.errors import UsageError
from adaptbench.record.context import note_build
from adaptbench.record.sources import note_compiled

# The files that this process's libraries were built from. A diff reads it to see whose code a side ran.
SOURCES: set[str] = set()


@dataclass
class Declared:
    """One benchmark, in the decorator's terms."""

    name: abi.Scalar
    location: str
    device: abi.Scalar = "gpu"
    types: dict[str, list[str]] = field(default_factory=dict)
    axes: dict[str, list[abi.Scalar]] = field(default_factory=dict)
    # The keys and the rows of each .cases(...)
    tables: list[tuple[list[str], list[list[abi.Scalar]]]] = field(default_factory=list)
    tags: list[abi.Scalar] = field(default_factory=list)
    baseline: dict[str, Any] = field(default_factory=dict)
    option: dict[str, Any] = field(default_factory=dict)
    setting: dict[str, Any] = field(default_factory=dict)

    @property
    def cases(self) -> list[dict[str, abi.Scalar]] | None:
        cases = []
        for keys, rows in self.tables:
            for row in rows:
                if not len(row) == len(keys) == len(set(keys)):
                    raise UsageError(
                        f"Benchmark {self.name}: cases takes distinct keys and one value for each, but the "
                        f"keys are {keys} and a case is {row}."
                    )
                cases.append(dict(zip(keys, row, strict=True)))
        return cases if self.tables else None


class Loaded:
    def __init__(self, origin: Built | Path, shown: object) -> None:
        built = origin if isinstance(origin, Built) else None
        file = origin.library if isinstance(origin, Built) else origin
        self.handle = abi.load(file, shown)
        self.benchmarks: list[Declared] = []
        self._compilers: dict[str, str] = {}
        abi.Engine(self._declare).enter(f"Listing {shown}", self.handle.adaptbench_describe)
        note_build(
            {
                "file": os.path.relpath(built.source if built else file),
                "nvcc_version": self._compilers.get("nvcc"),
                "host_compiler": self._compilers["host_compiler"].strip(),
                "flags": built.flags if built else None,
            }
        )
        SOURCES.update(name for name in (built.files if built else ()) if not name.startswith(f"{KERNELS}/"))
        note_compiled(built.files if built else [file])

    def _declare(self, what: str, name: str, raw: abi.Value) -> None:
        value = raw.read()
        if what in ("nvcc", "host_compiler"):
            self._compilers[what] = name
            return
        if what == "benchmark":
            self.benchmarks.append(Declared(value, name))
            return
        declared = self.benchmarks[-1]
        if what in ("types", "axis") and name in declared.types | declared.axes:
            raise UsageError(f"{declared.location}: Benchmark {declared.name} has the axis {name} twice.")
        match what:
            case "types":
                declared.types[name] = _type_names(str(value))
            case "axis":
                declared.axes[name] = []
            case "value":
                declared.axes[name].append(value)
            case "cases":
                declared.tables.append(([], []))
            case "key":
                declared.tables[-1][0].append(name)
            case "case":
                declared.tables[-1][1].append([])
            case "in case":
                declared.tables[-1][1][-1].append(value)
            case "tag":
                declared.tags.append(value)
            case "name" | "device":
                setattr(declared, what, value)
            case _:
                getattr(declared, what)[name] = value


def _type_names(written: str) -> list[str]:
    """Split at the commas outside brackets. Angle brackets within round ones are operators."""
    names, start, round_depth, angle_depth = [], 0, 0, 0
    for place, character in enumerate(written):
        round_depth += (character in "([{") - (character in ")]}")
        if not round_depth and "<<" not in (written[place : place + 2], written[place - 1 : place + 1]):
            angle_depth += (character == "<") - (character == ">")
        if character == "," and not round_depth and not angle_depth:
            names.append(written[start:place].strip())
            start = place + 1
    return [*names, written[start:].strip()]
