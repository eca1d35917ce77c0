"""adaptbench list."""

import sys
from typing import Annotated, Any

import typer

from adaptbench.cli.options import split_words, with_settings


@with_settings(["Selection", "Building"])
def command(
    flags: dict[str, Any],
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PATH]...", help="Files, or folders of bench_*.py and bench_*.cu.", show_default=False
        ),
    ] = None,
) -> None:
    """Print the specializations' names, one a line, without running them."""
    from adaptbench.record.io.output import Output
    from adaptbench.runner.inventory import take
    from adaptbench.text import plain

    paths, option_args = split_words(words)
    names = (plain(item.name) for item in take(paths, flags, option_args).specializations)
    text = "".join(f"{name}\n" for name in names)
    Output("-").write(text.encode(sys.stdout.encoding or "utf-8", "backslashreplace"))
