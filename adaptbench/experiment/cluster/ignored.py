"""What git ignores may be secret, so it goes to the workers only if the benchmarks lead to it.

The submitter may lack what the benchmarks import, so their code is read and never run.
"""

import ast
import os
import re
import subprocess
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from pathlib import Path

_INCLUDE = re.compile(rb'#\s*include\s*\\?["<]([^">\\\n]+)')
_LIBRARY = re.compile(rb"[\w+-][\w.+-]{0,200}\.so\b")
# The end of a string that names a file, a part of one as in f"lib{name}.so", or several as in "*.cu".
_NAME_S_END = re.compile(r"[^/*\s]*\.(?:so|cu|cuh|ptx|c|cc|cpp|h|hpp)$|[^/*\s]+\.py$")
_IMPORTERS = {"import_module", "__import__", "importorskip", "run_module"}
_COMPUTED_IMPORT = re.compile(rb"importlib|__import__|pkgutil|runpy|pickle|hydra")
_NOT_SENT = (
    "{name} was not sent to the workers, since git ignores it and no import statement leads to it. "
    "Add --cluster-files {name}."
)


def unneeded(files: Set[Path], named: Set[Path], nvcc_flags: Iterable[str]) -> tuple[set[Path], bool]:
    """The ignored files that the `named` do not lead to; and whether code computes what it imports."""
    if not (ignored := _ignored(files - named)):
        return set(), False
    index, computes = _Index(files, named), False
    words = (
        re.sub("^-l(.+)", r"lib\1.so", word) for flags in nvcc_flags for word in re.split(r"[\s=,]", flags)
    )
    pending = [*named, *(file for word in words for file in index.by_name[os.path.basename(word)])]
    reached = set()
    while pending:
        if (file := pending.pop()) not in reached:
            reached.add(file)
            if file not in named or _NAME_S_END.search(file.name):  # Data can be large, and leads nowhere.
                with suppress(OSError):  # The archive tells of it.
                    code = file.read_bytes()
                    pending += index.needed_by(file, code)
                    computes |= file.suffix == ".py" and bool(_COMPUTED_IMPORT.search(code))
    return ignored - reached, computes


def stand_ins(left_out: Iterable[Path]) -> dict[Path, str]:
    """For each module, one that holds nothing of it, and whose import fails with the cure."""
    modules = [file for file in left_out if file.suffix in (".py", ".so")]
    return {
        _module_of(file).with_suffix(".py") if file.suffix == ".so" else file: (
            f"raise ImportError({_NOT_SENT.format(name=os.path.relpath(file))!r})\n"
        )
        for file in modules
        if file.suffix == ".py" or not _module_of(file).with_suffix(".py").exists()
    }


class _Index:
    """The files, by each way in which code can name them."""

    def __init__(self, files: Iterable[Path], named: Iterable[Path]) -> None:
        self.by_name: dict[str, list[Path]] = defaultdict(list)
        self._by_module: dict[Path | str, list[Path]] = defaultdict(list)  # by place, and by dotted name
        self._elsewhere: dict[str, list[Path]] = defaultdict(list)  # by dotted name, from any other folder
        self._changes_path = False
        files = list(files)
        packages = {file.parent for file in files if file.name == "__init__.py"}
        roots = {Path.cwd(), *(next(up for up in file.parents if up not in packages) for file in named)}
        for file in files:
            self.by_name[file.name].append(file)
            if file.suffix in (".py", ".so"):
                module = _module_of(file)
                self._by_module[module].append(file)
                for top in (folder for folder in module.parents if folder not in packages):
                    dotted = ".".join(module.relative_to(top).parts)
                    (self._by_module[dotted] if top in roots else self._elsewhere[dotted]).append(file)

    def needed_by(self, file: Path, code: bytes) -> Iterator[Path]:
        for name in (_LIBRARY if file.suffix == ".so" else _INCLUDE).findall(code):
            yield from self.by_name[os.path.basename(os.fsdecode(name))]
        if file.suffix in (".py", ".so"):
            yield from (package for folder in file.parents for package in self._by_module[folder])
        if file.suffix == ".py":
            self._changes_path |= b"sys.path" in code
            with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
                for node in ast.walk(ast.parse(code)):
                    yield from self._named_in(node, file.parent)

    def _named_in(self, node: ast.AST, folder: Path) -> Iterator[Path]:
        match node:
            case ast.Import(names):
                for alias in names:
                    yield from self._imported(alias.name, folder)
            case ast.ImportFrom(module, names, level):
                for alias in names:
                    yield from self._imported(
                        "." * level + ".".join(filter(None, (module, alias.name))), folder
                    )
            case ast.Call(ast.Name(called) | ast.Attribute(attr=called), [ast.Constant(str(name)), *_]):
                if called in _IMPORTERS:
                    yield from self._imported(name, folder)
            case ast.Constant(str(text)) if "\n" not in text and (end := _NAME_S_END.search(text[-255:])):
                if end[0].endswith(".py"):
                    yield from self.by_name[end[0]] if " " not in text else ()  # A message may name one.
                else:
                    yield from (
                        f for name, files in self.by_name.items() if name.endswith(end[0]) for f in files
                    )

    def _imported(self, dotted: str, folder: Path) -> Iterator[Path]:
        parts = dotted.lstrip(".").split(".")
        level = len(dotted) - len(dotted.lstrip("."))
        start = Path(os.path.normpath(folder.joinpath(*[".."] * (level - 1))))
        for count in range(1, len(parts) + 1):
            yield from self._by_module[start.joinpath(*parts[:count])]
            if not level:
                yield from self._by_module[name := ".".join(parts[:count])]
                yield from self._elsewhere[name] if self._changes_path else ()


def _module_of(file: Path) -> Path:
    """Without .py, or such an ending as .cpython-312-x86_64-linux-gnu.so."""
    name = file.name.partition(".")[0]
    return file.parent if name == "__init__" else file.parent / name


def _ignored(files: Iterable[Path]) -> set[Path]:
    """A link counts if it, or what it leads to, is ignored."""
    repositories: dict[Path, Path | None] = {}
    asked: dict[Path, dict[bytes, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for file in files:
        for real in {file.resolve(), file.parent.resolve() / file.name}:
            if real.parent not in repositories:
                repositories[real.parent] = next(
                    (up for up in real.parents if os.path.exists(up / ".git")), None
                )
            if repository := repositories[real.parent]:
                asked[repository][os.fsencode(real)].append(file)
    return {file for root, paths in asked.items() for path in _ask_git(root, paths) for file in paths[path]}


def _ask_git(repository: Path, paths: Iterable[bytes]) -> Iterable[bytes]:
    """Where git cannot say, any of them may be ignored."""
    with suppress(OSError):
        command = ["git", "check-ignore", "-z", "--stdin"]
        answer = subprocess.run(command, cwd=repository, input=b"\0".join(paths), capture_output=True)
        if answer.returncode in (0, 1):  # 1 means none
            return answer.stdout.split(b"\0")[:-1]
    return paths
