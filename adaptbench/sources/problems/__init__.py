"""Problems in the formats that people have, one reader a file. Reading one runs none of its code."""

import os
from pathlib import Path

from adaptbench.errors import UsageError, did_you_mean
from adaptbench.sources.problems.definition import Definition
from adaptbench.sources.problems.gpu_mode import GpuMode
from adaptbench.sources.problems.kernelbench import KernelBench
from adaptbench.sources.problems.problem import Problem

_IN_A_FOLDER = ("definition.json", "task.yml")


def read_problem(path: Path) -> Problem:
    if os.path.isdir(path):
        path = next((path / name for name in _IN_A_FOLDER if os.path.exists(path / name)), path)
    elif not os.path.exists(path):
        near = did_you_mean(str(path), map(str, path.parent.glob("*") if os.path.isdir(path.parent) else ()))
        raise UsageError(f"{path}: no such file or folder.{near}")
    match path.suffix if os.path.isfile(path) else None:
        case ".py":
            return KernelBench(path)
        case ".json":
            return Definition(path)
        case ".yml" | ".yaml":
            return GpuMode(path)
    raise UsageError(
        f"{path} is no problem. Name a KernelBench file, a definition's JSON file, or a folder that has "
        f"{' or '.join(_IN_A_FOLDER)}."
    )
