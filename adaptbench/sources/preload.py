"""Which frameworks may be imported ahead of a file, with no change to what it does.

Those are the ones that it imports before any other code of its own runs. After that, it may have set a
variable that the framework reads, such as OMP_NUM_THREADS or TRITON_INTERPRET.
"""

import ast
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

# They are slow to import, and importing them changes nothing but themselves. All of them bring NumPy.
_FRAMEWORKS = {"cupy", "jax", "numba", "numpy", "torch", "triton"}


def frameworks_imported_first(file: Path) -> frozenset[str]:
    found = set(_leading_imports(file, {file}))
    return frozenset(found | {"numpy"} if found else ())


def _leading_imports(file: Path, seen: set[Path]) -> Iterator[str]:
    if _has_code(file.with_name("__init__.py")):  # Its package runs first.
        return
    for name in _names(file):
        own = [path for path in (file.with_name(f"{name}.py"), file.with_name(name)) if path.exists()]
        if own and own[0].is_file() and own[0] not in seen:
            yield from _leading_imports(own[0], seen | {own[0]})
        if own or not (name in _FRAMEWORKS or name in sys.stdlib_module_names or name == "adaptbench"):
            return
        if name in _FRAMEWORKS:
            yield name


def _names(file: Path) -> Iterator[str]:
    """The packages that its first statements import."""
    for statement in _statements(file):
        match statement:
            case ast.Import(names):
                yield from (alias.name.partition(".")[0] for alias in names)
            case ast.ImportFrom(str(module), level=0):
                yield module.partition(".")[0]
            case _:
                return


def _has_code(file: Path) -> bool:
    return bool(_statements(file))


def _statements(file: Path) -> list[ast.stmt]:
    """Without the docstring. What cannot be read has none, and its import will say why."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    return module.body[ast.get_docstring(module) is not None :]
