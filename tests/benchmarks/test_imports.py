"""Most scripts need a GPU's libraries, so a rename in the package could break them unnoticed."""

import ast
from pkgutil import resolve_name

from benchmarks.fresh import ROOT


def exists(name):
    try:
        resolve_name(name)
    except (ImportError, AttributeError):
        return False
    return True


def test_all_that_the_scripts_import_from_the_package_exists():
    names = {
        f"{node.module}.{alias.name}"
        for file in (ROOT / "benchmarks").rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.ImportFrom) and (node.module or "").partition(".")[0] == "adaptbench"
        for alias in node.names
    }

    assert names
    assert [name for name in sorted(names) if not exists(name)] == []
