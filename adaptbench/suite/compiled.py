"""The benchmarks of C++ files and of libraries, declared by the decorator's rules."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from adaptbench.cpp.building import build_all, split_flags
from adaptbench.cpp.calling import CppFunction
from adaptbench.cpp.library import Loaded
from adaptbench.errors import UsageError
from adaptbench.settings import Settings
from adaptbench.suite.benchmark import Benchmark, declare


def load_all(files: Mapping[Path, Path], settings: Settings) -> dict[Path, list[Benchmark]]:
    """`files` gives each absolute path as the user wrote it. The sources are built side by side."""
    sources = [file for file, shown in files.items() if shown.suffix == ".cu"]
    for folder in settings.include_dir if sources else ():
        if not os.path.isdir(folder):
            raise UsageError(f"--include-dir {folder}: no such folder.")
    flags = [f"-I{os.path.abspath(folder)}" for folder in settings.include_dir]
    built = dict(zip(sources, build_all(sources, flags + split_flags(settings.nvcc_flags)), strict=True))
    return {file: _declare(Loaded(built.get(file, file), shown)) for file, shown in files.items()}


def _declare(library: Loaded) -> list[Benchmark]:
    benchmarks = []
    for number, declared in enumerate(library.benchmarks):
        try:
            benchmark = declare(
                CppFunction(library, number),
                name=declared.name,
                axes=declared.types | declared.axes,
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
        benchmarks.append(replace(benchmark, axes=benchmark.axes | types))
    return benchmarks


class _TypeName(str):
    pass
