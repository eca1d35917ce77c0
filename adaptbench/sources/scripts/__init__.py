"""A script that times its calls by another tool's timer. It runs in a process of its own, as in Python."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

_TIMERS = re.compile(r"do_bench|bench_gpu_time|perf_report|cupyx")


def is_script(file: Path, *, surely: bool = False) -> bool:
    """By its code and that of the modules beside it, since to import it could run it.

    Its timer may be in an installed package. Then all that shows is a `__main__` guard, which is not sure.
    """
    is_one = False
    for word in _words(file, set()) if file.suffix == ".py" else ():
        if word == "adaptbench":
            return False
        is_one |= bool(_TIMERS.match(word)) or (word == "__main__" and not surely)
    return is_one


def _words(file: Path, seen: set[Path]) -> Iterator[str]:
    """Its own first, so that what a benchmark file imports need not be read."""
    try:
        nodes = [] if file in seen else list(ast.walk(ast.parse(file.read_bytes())))
    except (OSError, SyntaxError, ValueError):  # Running it will say what is wrong.
        return
    seen.add(file)
    imported = []
    for node in nodes:
        match node:
            case ast.Attribute(attr=word) | ast.Name(id=word) | ast.Constant(value="__main__" as word):
                yield str(word)
            case ast.FunctionDef(decorator_list=[_, *_], args=ast.arguments(args=[ast.arg(arg="state"), *_])):
                yield "adaptbench"  # Our decorator may come from a package of the user's.
            case ast.alias(name=module) | ast.ImportFrom(module=str(module)):
                imported.append(file.parent.joinpath(*module.split(".")))
                yield from module.split(".")
    for beside in imported:
        yield from _words(Path(f"{beside}.py"), seen)
        yield from _words(beside / "__init__.py", seen)
