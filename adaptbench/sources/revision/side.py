"""One side of a diff: the environment that keeps it to its tree, its build, and its workers."""

import json
import os
import re
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from multiprocessing.connection import wait
from pathlib import Path

from adaptbench.errors import UsageError
from adaptbench.sources.revision.environment import sharing_for, startup_variables
from adaptbench.sources.revision.trees import Trees
from adaptbench.workers.forked import ForkedWorker
from adaptbench.workers.interrupts import Interrupted
from adaptbench.workers.prints import Prints
from adaptbench.workers.servers import Servers

_POLL_SECS = 0.02  # how soon a build's end is noticed, or a stop
_BUILD_FILES = ("Makefile", "CMakeLists.txt", "setup.py")
# Runs a command, and ends its whole group if our pipe closes first, as it does however we end. SIGTERM comes
# first, since make must remove the file that it has half written.
_WHILE_WE_LIVE = """exec 3<&0 </dev/null
(trap '' TERM; read line <&3; kill -TERM 0; sleep 3; kill -KILL 0) >/dev/null 2>&1 & watcher=$!
/bin/sh -c "$1" 3<&-; status=$?
{ kill -KILL $watcher; wait $watcher; } 2>/dev/null
exit $status"""


class Side:
    """`title` names it in messages."""

    def __init__(self, title: str, tree: Path, trees: Trees) -> None:
        self.title, self.tree = title, tree
        self.folder = Path.cwd() if tree == trees.working else trees.in_base(Path.cwd())
        self.folder.mkdir(parents=True, exist_ok=True)
        self._trees = trees
        self._reports = trees.scratch / ("loaded-new" if tree == trees.working else "loaded-base")
        self._reports.mkdir()
        self._loaded: dict[str, str] = {}

    def build(
        self,
        command: str,
        shared: Sequence[Path],
        write: Callable[[str], None],
        stop: threading.Event | None = None,
    ) -> None:
        """Run a shell command in this side's counterpart of the current folder."""
        if self.tree == self._trees.base:
            self._refuse_working_tree(command, shared)
        with (
            closing(Prints(write)) as prints,
            subprocess.Popen(
                ["/bin/sh", "-c", _WHILE_WE_LIVE, "sh", command],
                cwd=self.folder,
                env=os.environ | self._variables(None),
                stdin=subprocess.PIPE,
                stdout=prints.theirs,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            ) as process,
        ):
            while process.poll() is None:
                if stop and stop.is_set():
                    raise Interrupted
                wait([prints.ours], _POLL_SECS)
                prints.relay(flush=False)
            prints.relay(flush=True)
        if process.returncode:
            raise UsageError(f"--build failed in {self.title}: {command!r} exited with {process.returncode}.")

    def worker(
        self, write: Callable[[str], None], more: Mapping[str, str], stop: threading.Event, servers: Servers
    ) -> ForkedWorker:
        variables = self.variables() | dict(more)
        sharing = sharing_for(servers, variables, self._trees.working, self.tree, self.folder)
        return ForkedWorker(write, variables, stop, self.folder, sharing)

    def variables(self) -> dict[str, str]:
        """For a worker, after `build`: one is pointed into the base only if its path exists there."""
        return self._variables(self._reports)

    def loaded(self) -> dict[str, str]:
        """The files that the ended workers had loaded, each with its module's name; a library has none."""
        for report in self._reports.glob("*.json"):
            self._loaded |= json.loads(report.read_bytes())
            report.unlink()
        return self._loaded

    def moved(self, text: str) -> str:
        """A variable's value or a compiler's flags, with their paths as the base should see them."""
        entries = map(self._moved_path, text.split(os.pathsep))  # whole, since they may have spaces in them
        return self._trees.paths.sub(
            lambda found: found[1] + self._moved_path(found[2]), os.pathsep.join(entries)
        )

    def _refuse_working_tree(self, command: str, shared: Sequence[Path]) -> None:
        """In the command, or in the files that it is likely to follow."""
        texts = {"--build": command}
        for name in (*_BUILD_FILES, *re.findall(r"[\w./-]+", command)):
            if name.endswith((".sh", ".py", *_BUILD_FILES)) and os.path.isfile(file := self.folder / name):
                texts[name] = re.sub("#.*", "", os.fsdecode(file.read_bytes()))
        for source, text in texts.items():
            for _, path in self._trees.paths.findall(text):
                meant = any(Path(path).resolve().is_relative_to(place.resolve()) for place in shared)
                if self._trees.name_of(path) is not None and not meant:
                    quote = ", or put the command in single quotes so that $PWD is each side's own"
                    raise UsageError(
                        f"{source} names {path}, so the revision's build would use the working tree. Give a "
                        f"relative path{quote * (text is command)}. If both sides may use it, add "
                        f"--share {path}."
                    )

    def _variables(self, reports: Path | None) -> dict[str, str]:
        trees, inherited, variables = self._trees, os.environ, {}
        if self.tree == trees.base:
            moved = {name: self.moved(value) for name, value in inherited.items()}
            variables = {name: value for name, value in moved.items() if value != inherited[name]}
            variables["TORCH_EXTENSIONS_DIR"] = str(trees.torch_extensions)
        python_path = variables.get("PYTHONPATH", inherited.get("PYTHONPATH"))
        bytecode = trees.scratch / "bytecode"
        return variables | startup_variables(
            self.tree, trees.working, trees.foreign, python_path, bytecode, reports
        )

    def _moved_path(self, entry: str) -> str:
        if os.path.isabs(entry) and self._trees.name_of(entry) is not None:
            moved = self._trees.in_base(entry)
            return str(moved) if os.path.exists(moved) else entry
        return entry
