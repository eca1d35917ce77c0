"""Flags derived from the declared settings."""

import inspect
import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from adaptbench.settings import DECLARATIONS, Declaration, validate

Command = Callable[..., None]
Watch = Annotated[bool, typer.Option("--watch", help="Measure again whenever a file that is used is saved.")]


def with_settings(names: Collection[str] | None = None, **defaults: object) -> Callable[[Command], Command]:
    """Give a command one flag for each setting that is named here, by itself or by its group, or for all.

    Its `flags` parameter receives those that were given, as a validated layer. `defaults` are for the help,
    where the command has its own.
    """
    declared = [d for d in DECLARATIONS.values() if names is None or d.group in names or d.name in names]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_flags(**arguments: Any) -> None:
            values = {d.name: arguments.pop(d.name, None) for d in declared}
            given = {name: value for name, value in values.items() if value not in (None, [], ())}
            command(**arguments, flags=validate(given, flags=True))

        own = inspect.signature(command, eval_str=True).parameters.values()
        parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in own if p.name != "flags"]
        parameters += (_parameter(replace(d, default=defaults.get(d.name, d.default))) for d in declared)
        with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {p.name: p.annotation for p in parameters}
        return with_flags

    return decorate


def _parameter(declared: Declaration) -> inspect.Parameter:
    """Values stay text and default to None: the setting's parser judges them, and lower layers fill gaps."""
    kind: Any
    if not declared.metavar:
        kind, spelling = bool | None, f"{declared.flag}/--no-{declared.flag[2:]}"
    else:
        kind, spelling = (list[str] | None if declared.default == () else str | None), declared.flag
    default = default_text(declared)
    option = typer.Option(
        spelling,
        metavar=declared.metavar or None,
        help=f"{declared.help}  [default: {default}]" if default else declared.help,
        show_default=False,
        rich_help_panel=declared.group,
    )
    return inspect.Parameter(
        declared.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, option]
    )


def default_text(declared: Declaration) -> str:
    """A setting's default as one would type it; empty where it is unset or off."""
    value = declared.default
    if value is None or value is False or value == ():
        return ""
    if value is True:
        return "on"
    if declared.metavar == "BYTES":
        return f"{value >> 20}MiB"
    return f"{value:g}" if isinstance(value, float) else str(value)


def flags_of(context: typer.Context) -> list[str]:
    return [word for parameter in context.command.params for word in parameter.opts if word.startswith("--")]


def split_words(words: Sequence[str] | None) -> tuple[list[Path], list[str]]:
    """Part the words that no flag of ours took into paths and the benchmarks' own options.

    Those options are unknown until the paths are imported, so the word after one counts as its value
    unless it is a benchmark file or a folder of them.
    """
    paths: list[Path] = []
    options: list[str] = []
    value_may_follow = False
    for word in words or ():
        if word.startswith("-") or (value_may_follow and not _holds_benchmarks(word)):
            options.append(word)
        else:
            paths.append(Path(word))
        value_may_follow = word == "-o" or (word.startswith("--") and "=" not in word)
    return paths, options


def _holds_benchmarks(word: str) -> bool:
    if os.path.isdir(word):
        patterns = ("bench_*.py", "bench_*.cu", "*/bench_*.py", "*/bench_*.cu")
        return any(any(Path(word).glob(pattern)) for pattern in patterns)
    # Any other .cu file, or a library, is as likely to be the value of a benchmark's option.
    return (word.endswith(".py") or Path(word).match("bench_*.cu")) and os.path.isfile(word)


class GroupedHelp(TyperCommand):
    """A command whose plain help lists its flags under their groups' titles."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(_usage(p) for p in self.get_params(ctx) if p.param_type_name == "argument")]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                title = getattr(parameter, "rich_help_panel", None) or "Options"
                if parameter.param_type_name == "argument":
                    title, record = "Arguments", (_usage(parameter), getattr(parameter, "help", None) or "")
                sections.setdefault(title, []).append(record)
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records, col_max=24)


def _usage(argument: Any) -> str:
    """An argument's metavar as it was written. Typer's versions each decorate it in their own way."""
    return str(argument.metavar or argument.name.upper() + "..." * (argument.nargs == -1))
