"""A benchmark's own option wins over a flag that the first release did not have.

Only an import tells which options there are, and that can be slow, or fail on a cluster's submitter. So it is
done apart from the command's own only with cause: first if the code names the flag, else after a usage error.
"""

import copy
import re
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import typer

from adaptbench.cli.options import GroupedHelp, split_words
from adaptbench.errors import UsageError
from adaptbench.settings import validate

_USAGE_ERRORS: Any = (UsageError, typer.BadParameter.__base__)  # the second is the parser's


class OwnOptionsFirst(GroupedHelp):
    """A command that passes the flags that it does not know, or must yield, to the benchmarks."""

    ignore_unknown_options = True

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        self._args = list(args)  # They are parsed in `invoke`, perhaps twice.
        return []

    def invoke(self, ctx: Any) -> None:
        doubtful = self._doubtful()
        theirs = self._claimed(doubtful, if_named=True)
        try:
            self._call(ctx, theirs)
        except _USAGE_ERRORS:
            if not (more := self._claimed(doubtful - theirs, if_named=False)):
                raise
            self._call(ctx, theirs | more)

    def _doubtful(self) -> set[str]:
        if {"-h", "--help"} & set(self._args):
            return set()
        from adaptbench.suite.options import YIELDING

        flags = {flag for p in self.params for flag in (*p.opts, *p.secondary_opts)}
        given = flags.intersection(word.partition("=")[0] for word in self._args)
        return YIELDING.intersection(flag[2:].replace("-", "_") for flag in given)

    def _call(self, ctx: Any, without: set[str]) -> None:
        with self._parsed(without, ctx.parent) as parsed:
            GroupedHelp.invoke(self, parsed)

    def _parsed(self, without: set[str], parent: Any = None, **how: Any) -> Any:
        command = copy.copy(self)
        command.params = [p for p in self.params if not without & {p.name, f"no_{p.name}"}]
        parsed = self.context_class(command, parent, self.name, **how)
        GroupedHelp.parse_args(command, parsed, list(self._args))
        parsed.params = {
            p.name: parsed.params.get(p.name) for p in self.params
        }  # Typer keeps earlier values.
        return parsed

    def _claimed(self, names: set[str], *, if_named: bool) -> set[str]:
        """Those that the benchmarks declare. Benchmarks that cannot be planned here have none."""
        if not names:
            return set()
        from adaptbench.notes import note
        from adaptbench.runner.inventory import make_request
        from adaptbench.suite.discovery import files_in
        from adaptbench.suite.options import claimed
        from adaptbench.text import plain_lines
        from adaptbench.workers.client import WorkerClient

        given = self._parsed(self._doubtful(), resilient_parsing=True).params
        is_named = False
        try:
            selection = validate({name: given[name] for name in ("tag", "axis", "filter") if given[name]})
            paths = make_request(split_words(given["words"])[0], {}, []).paths
            files = [file for path in paths for file in files_in(path)]
            beside = {code for folder in {file.parent for file in files} for code in folder.glob("*.py")}
            is_named = any(_names_any(file, names) for file in {*files, *beside})
            is_python = any(file.suffix == ".py" for file in files)  # C++ is too slow to build on a chance.
            if is_named or (is_python and not if_named):
                with closing(WorkerClient(make_request(paths, selection, []), lambda text: None)) as worker:
                    return claimed(names, worker.load().custom_settings)
        except UsageError as error:
            if is_named and not if_named:  # This may be the true cause of the error that follows.
                note("Cannot tell which options the benchmarks have here:", *plain_lines(str(error)))
        return set()


def _names_any(file: Path, names: set[str]) -> bool:
    """As a string or as a keyword."""
    name = "(no_)?({})".format("|".join(name.removeprefix("no_") for name in names))
    with suppress(OSError):
        return file.is_file() and bool(
            re.search(rf"""["']{name}["']|\b{name}=""".encode(), file.read_bytes())
        )
    return False
