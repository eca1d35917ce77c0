"""The table of commands, and how their errors become a message and an exit code."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Annotated, Any

import typer

from adaptbench.cli import (
    capture,
    compare,
    diff,
    doctor,
    export,
    judge,
    merge,
    report,
    run,
    script,
    show,
    tune,
)
from adaptbench.cli import list as list_
from adaptbench.cli.options import GroupedHelp
from adaptbench.errors import AdaptbenchError, MeasurementError
from adaptbench.version import __version__

COMMANDS: dict[str, Callable[..., None]] = {
    "run": run.command,
    "script": script.command,
    "tune": tune.command,
    "judge": judge.command,
    "capture": capture.command,
    "list": list_.command,
    "show": show.command,
    "compare": compare.command,
    "diff": diff.command,
    "export": export.command,
    "report": report.command,
    "merge": merge.command,
    "doctor": doctor.command,
}
# These pass the flags that they do not know to the benchmarks, as their own options.
_OPEN_ENDED = ("run", "tune", "capture", "list", "diff")

# Plain help: Rich's would take most of the time that --help has, and cuts long flags off at 80 columns.
app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"adaptbench {__version__}")
        raise typer.Exit


def _print_include_dir(wanted: bool) -> None:
    if wanted:
        from adaptbench.cpp.nvcc import INCLUDE_DIR

        print(INCLUDE_DIR)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
    include_dir: Annotated[
        bool,
        typer.Option(
            "--include-dir", callback=_print_include_dir, is_eager=True, help="Show where adaptbench.hpp is."
        ),
    ] = False,
) -> None:
    """Adaptive GPU kernel benchmarking: the truest figure, soonest."""


def _with_exit_codes(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def guarded(*args: Any, **kwargs: Any) -> None:
        _replace_closed_stderr()
        try:
            command(*args, **kwargs)
        except AdaptbenchError as error:
            from adaptbench.text import plain

            with suppress(OSError):
                print("Error:", "\n".join(map(plain, str(error).split("\n"))), file=sys.stderr)
            raise typer.Exit(1 if isinstance(error, MeasurementError) else 2) from None
        except MemoryError as error:
            error.__traceback__ = None  # Its frames hold the memory.
            print(
                "Error: Memory ran out. Raise the limit on it, or use a machine with more.", file=sys.stderr
            )
            raise typer.Exit(2) from None
        except KeyboardInterrupt:
            raise typer.Exit(130) from None
        finally:
            _drop_unwritable_text()

    return guarded


def _replace_closed_stderr() -> None:
    """After `2>&-`, the next file to be opened would take its number, and get every message."""
    if sys.stderr is None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        sys.stderr = open(2, "w", errors="backslashreplace", closefd=False)  # noqa: SIM115


def _drop_unwritable_text() -> None:
    """Python would try again as it exits, and turn the exit code into 120."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class _Command(GroupedHelp):
    invoke = _with_exit_codes(GroupedHelp.invoke)


class _OpenEndedCommand(_Command):
    ignore_unknown_options = True


class _ScriptCommand(_Command):
    allow_interspersed_args = False  # All that follows the file is the script's.


_KINDS = {"script": _ScriptCommand} | dict.fromkeys(_OPEN_ENDED, _OpenEndedCommand)
for _name, _command in COMMANDS.items():
    app.command(_name, cls=_KINDS.get(_name, _Command))(_command)
