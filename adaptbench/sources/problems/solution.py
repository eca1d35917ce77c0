"""A solution in JSON: its sources, and how they become a function."""

import json
import os
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from adaptbench.errors import UsageError
from adaptbench.sources.problems.problem import Entrant, defined, lay_out, read_bytes, reading

_PACKAGE = "judged_solution"
_MODULE = "benchmark_kernel"  # SOL-ExecBench's, which some sources spell out
_HOST, _CUDA = (".cpp", ".cc", ".cxx", ".c"), (".cu",)


class _Source(Struct):
    path: str
    content: str | None = None


class _Options(Struct):
    cflags: list[str] = []
    cuda_cflags: list[str] = msgspec.field(default_factory=lambda: ["-O3", "--use_fast_math"])
    ld_flags: list[str] = []


class _Spec(Struct):
    entry_point: str
    destination_passing_style: bool = True
    compile_options: _Options | None = None
    language: str | None = None  # FlashInfer's key, where SOL-ExecBench has a list
    binding: Literal["torch", "tvm-ffi"] | None = None


class Solution(Struct):
    name: str
    spec: _Spec
    sources: list[_Source]


def read(file: Path) -> Solution:
    with reading(file.name):
        return msgspec.convert(json.loads(read_bytes(file)), Solution)


def may_be_for(file: Path, definition: str) -> bool:
    """What cannot be read may be, and then fails with the cause."""
    with suppress(ValueError, RecursionError):
        found = json.loads(read_bytes(file))
        return (
            isinstance(found, dict) and "spec" in found and found.get("definition", definition) == definition
        )
    return os.path.isfile(file)


def build(solution: Solution, home: Path, folder: Path) -> Entrant:
    """A source with no content lies in `home`."""
    spec, root = solution.spec, folder / _PACKAGE
    files = {
        s.path: s.content.encode()
        if s.content
        else read_bytes(home / s.path)
        if os.path.isfile(home / s.path)
        else b""
        for s in solution.sources
    }
    entry, _, function = spec.entry_point.partition("::")
    if not function or Path(entry) not in map(Path, files):
        raise UsageError(
            f"The entry point {spec.entry_point} is not file::function, with one of the sources."
        )
    lay_out(root, files)
    if entry.endswith(".py"):
        sys.path[:0] = str(root), str(folder)  # The sources import one another by name, or as a package.
        module = import_module(".".join((_PACKAGE, *Path(entry).with_suffix("").parts)))
    else:
        host, cuda = (
            [str(root / name) for name in files if name.endswith(kinds)] for kinds in (_HOST, _CUDA)
        )
        is_torch = spec.binding == "torch" or (spec.binding is None and spec.language is None)
        (built := folder / "build").mkdir(exist_ok=True)
        module = (_with_torch if is_torch else _with_tvm)(spec, host, cuda, str(root), str(built))
    return Entrant(defined(module, function), spec.destination_passing_style)


def _with_torch(spec: _Spec, host: list[str], cuda: list[str], root: str, built: str) -> Any:
    from torch.utils.cpp_extension import load

    options, cutlass = (
        spec.compile_options or _Options(cuda_cflags=[]),
        os.environ.get("CUTLASS_DIR", "/usr/local/cutlass"),
    )
    return load(
        _MODULE,
        [*host, *cuda],
        extra_cflags=options.cflags,
        extra_cuda_cflags=options.cuda_cflags,
        extra_ldflags=options.ld_flags,
        extra_include_paths=[root, f"{cutlass}/include", f"{cutlass}/tools/util/include"],
        build_directory=built,
    )


def _with_tvm(spec: _Spec, host: list[str], cuda: list[str], root: str, built: str) -> Any:
    try:
        tvm, cpp = import_module("tvm_ffi"), import_module("tvm_ffi.cpp")
    except ImportError:
        raise UsageError("The binding tvm-ffi needs the package apache-tvm-ffi.") from None
    library = cpp.build(
        _MODULE, cpp_files=host, cuda_files=cuda, extra_include_paths=[root], build_directory=built
    )
    return tvm.load_module(library)
