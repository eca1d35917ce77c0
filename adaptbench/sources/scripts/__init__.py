"""A script that times its calls by another tool's timer. It runs in a process of its own, as in Python."""

import ast
import re
from pathlib import Path

_TIMERS = re.compile(r"do_bench|bench_gpu_time|perf_report|cupyx")


def is_script(file: Path, *, surely: bool = False) -> bool:
    """By its code and that of the modules beside it, since to import it could run it.

    Its timer may be in an installed package. Then all that shows is a `__main__` guard, which is not sure.
    """
    words = _words(file, set()) if file.suffix == ".py" else set()
    has_guard = not surely and "__main__" in words
    return "adaptbench" not in words and (has_guard or any(map(_TIMERS.match, words)))


def _words(file: Path, seen: set[Path]) -> set[str]:
    try:
        nodes = [] if file in seen else list(ast.walk(ast.parse(file.read_bytes())))
    except (OSError, SyntaxError, ValueError):  # Running it will say what is wrong.
        return set()
    seen.add(file)
    words: set[str] = set()
    for node in nodes:
        match node:
            case ast.Attribute(attr=word) | ast.Name(id=word) | ast.Constant(value="__main__" as word):
                words.add(str(word))
            case ast.FunctionDef(decorator_list=[_, *_], args=ast.arguments(args=[ast.arg(arg="state"), *_])):
                words.add("adaptbench")  # Our decorator may come from a package of the user's.
            case ast.alias(name=module) | ast.ImportFrom(module=str(module)):
                beside = file.parent.joinpath(*module.split("."))
                words.update(module.split("."))
                words |= _words(Path(f"{beside}.py"), seen) | _words(beside / "__init__.py", seen)
    return words
