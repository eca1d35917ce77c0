"""The variables that a side's Pythons start with, and how a fork of a shared server comes by them later."""

import json
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path

import adaptbench
from adaptbench.errors import UsageError
from adaptbench.sources.revision.startup import sitecustomize
from adaptbench.sources.revision.trees import foreign_folders
from adaptbench.workers.servers import Servers, Sharing

ENGINE = Path(adaptbench.__file__).resolve().parent
# No framework reads these as it is imported. If the sides differ in any other, each has its own server.
_READ_LATER = {"PYTHONPATH", "PWD", "OLDPWD", "TORCH_EXTENSIONS_DIR", sitecustomize.VARIABLE}


def startup_variables(
    tree: Path,
    working: Path,
    foreign: list[str],
    python_path: str | None,
    bytecode: Path,
    reports: Path | None,
) -> dict[str, str]:
    side = {
        "tree": str(tree),
        "working": str(working),
        "foreign": foreign,
        "engine": str(ENGINE.parent),
        "bytecode": str(bytecode),
        "reports": reports and str(reports),
    }
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, [os.path.dirname(sitecustomize.__file__), python_path])),
        # JAX would take three quarters of the GPU's memory in each of the two processes.
        "XLA_PYTHON_CLIENT_PREALLOCATE": os.environ.get("XLA_PYTHON_CLIENT_PREALLOCATE", "false"),
        sitecustomize.VARIABLE: json.dumps(side),
    }


def server_variables(working: Path) -> dict[str, str]:
    """The working tree's, with nothing that belongs to one diff, such as a folder for bytecode."""
    foreign, python_path = foreign_folders(working), os.environ.get("PYTHONPATH")
    return startup_variables(working, working, foreign, python_path, Path(os.devnull), None)


def sharing_for(
    servers: Servers, variables: Mapping[str, str], working: Path, tree: Path, folder: Path
) -> Sharing | None:
    """None if the server could load a library of the revision's copy, which does not outlast the diff."""
    if any(name.startswith("LD_") for name in variables):
        return None
    early = {name: value for name, value in variables.items() if name not in _READ_LATER}
    late = {name: value for name, value in variables.items() if name in _READ_LATER}
    return Sharing(servers, server_variables(working) | early, _SidePlace(late, working, tree, folder))


@dataclass(frozen=True)
class _SidePlace:
    variables: dict[str, str]
    working: Path
    tree: Path
    folder: Path

    def enter(self, own_files: list[str]) -> None:
        if self.tree != self.working and self._has_other_versions(own_files):
            raise UsageError("The revision has its own version of what the server has imported.")
        os.chdir(self.folder)
        os.environ.update(self.variables)
        sitecustomize.join_side()

    def _has_other_versions(self, own_files: list[str]) -> bool:
        """As when the project is a framework, or the revision held a copy of one."""
        working, foreign = str(self.working), foreign_folders(self.working)
        if any(sitecustomize.project_path(file, working, foreign) for file in own_files):
            return True
        names = (sitecustomize.project_path(entry, working, foreign) for entry in sys.path)
        folders = [str(self.tree / name) for name in names if name]
        packages = {name.partition(".")[0] for name in sys.modules} - {"adaptbench", "__main__"}
        return any((spec := PathFinder.find_spec(name, folders)) and spec.origin for name in packages)
