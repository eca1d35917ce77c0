"""Benchmark files written and discovered inside a test, leaving the interpreter as it was."""

import sys
import textwrap
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from adaptbench.settings import validate
from adaptbench.sources.inventory import take_inventory
from adaptbench.sources.request import Request
from adaptbench.suite import discovery
from adaptbench.suite.importing import Importer
from adaptbench.suite.selection import select
from adaptbench.workers.jobs import LoadedCode
from adaptbench.workers.messages import Opened


def inventory(paths, words=(), config=None, config_options=None, **flags):
    """`words` are the benchmarks' own options."""
    here = SimpleNamespace(describe=lambda source, _: Opened(source.open().declared(), LoadedCode()))
    settings = validate(config or {}), validate(flags)
    return take_inventory(here, Request(list(map(Path, paths)), *settings, config_options or {}, list(words)))


def call(case):
    """What the case's benchmark returns."""
    file = case.source
    _, by_name = select(discovery.benchmarks_in(file.path, file.shown, file.settings), file.settings)
    return by_name[case.name].call(SimpleNamespace(options=case.options))


class Project:
    def __init__(self, folder):
        self.folder = folder

    def write(self, name, source=""):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("import adaptbench as ab\n" + textwrap.dedent(source).lstrip("\n"))
        return path

    def plan(self, source, *words, **how):
        """The inventory of one file."""
        path = self.write(f"bench_{len(list(self.folder.iterdir()))}.py", source)
        return inventory([path], words, **how)

    def names(self, source, **flags):
        return [item.name for item in self.plan(source, **flags).cases]


@contextmanager
def isolated(folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(discovery, "_importer", Importer())
    yield Project(folder)
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(folder)):
            del sys.modules[name]
