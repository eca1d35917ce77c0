"""Benchmark files written and discovered inside a test, leaving the interpreter as it was."""

import sys
import textwrap
from contextlib import contextmanager

from adaptbench.suite.plan import plan

from adaptbench.settings import validate
from adaptbench.suite import discovery
from adaptbench.suite.importing import Importer


class Project:
    def __init__(self, folder):
        self.folder = folder

    def write(self, name, source=""):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("import adaptbench as ab\n" + textwrap.dedent(source).lstrip("\n"))
        return path

    def plan(self, source, *words, config=None, config_options=None, **flags):
        """The plan for one file. `words` are the benchmarks' own options."""
        path = self.write(f"bench_{len(list(self.folder.iterdir()))}.py", source)
        found = discovery.discover([path])
        return plan(found, validate(config or {}), validate(flags), config_options or {}, words)

    def names(self, source, **flags):
        return [item.name for item in self.plan(source, **flags).specializations]


@contextmanager
def isolated(folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(discovery, "_importer", Importer())
    yield Project(folder)
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(folder)):
            del sys.modules[name]
