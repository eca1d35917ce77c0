"""The benchmarks of C++ files and of libraries, declared by the decorator's rules."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from adaptbench.cpp.building import build_all, split_flags
from adaptbench.cpp.calling import CppFunction
from adaptbench.cpp.library import Loaded
from adaptbench.errors import UsageError
from adaptbench.settings import Settings
from adaptbench.suite.benchmark import Benchmark, declare


def load(file: Path, shown: Path, settings: Settings, built_with: Sequence[Path]) -> list[Benchmark]:
    if shown.suffix != ".cu":
        return _declare(Loaded(file, shown))
    for folder in settings.include_dir:
        if not os.path.isdir(folder):
            raise UsageError(f"--include-dir {folder}: no such folder.")
    flags = [f"-I{os.path.abspath(folder)}" for folder in settings.include_dir]
    built, *_ = build_all([file, *built_with], flags + split_flags(settings.nvcc_flags))
    return _declare(Loaded(built, shown))


def _declare(library: Loaded) -> list[Benchmark]:
    benchmarks = []
    for number, declared in enumerate(library.benchmarks):
        try:
            benchmark = declare(
                CppFunction(library, number),
                name=declared.name,
                axes=declared.types | declared.axes,
                cases=declared.cases,
                tags=declared.tags,
                device=declared.device,
                baseline=declared.baseline or None,
                options=declared.option,
                settings=declared.setting,
                location=declared.location,
            )
        except UsageError as error:
            raise UsageError(f"{declared.location}: {error}") from None
        # No longer plain text, so that --axis can pick among the types but cannot make one up.
        types = {
            axis: tuple(replace(item, value=_TypeName(item.value)) for item in benchmark.axes[axis])
            for axis in declared.types
        }
        benchmarks.append(replace(benchmark, axes=benchmark.axes | types, type_axes=tuple(types)))
    return benchmarks


class _TypeName(str):
    pass
