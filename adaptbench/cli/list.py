"""adaptbench list."""

import sys
from contextlib import closing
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
    from adaptbench.notes import note, relay
    from adaptbench.record.io.output import Output
    from adaptbench.sources.inventory import take_inventory
    from adaptbench.sources.request import make_request
    from adaptbench.text import plain
    from adaptbench.workers.forked import ForkedWorker

    paths, option_args = split_words(words)
    request = make_request(paths, flags, option_args)
    with closing(ForkedWorker(relay)) as worker:
        found = take_inventory(worker, request)
    note(*filter(None, [found.note]))
    names = (plain(case.name) for case in found.cases)
    text = "".join(f"{name}\n" for name in names)
    Output("-").write(text.encode(sys.stdout.encoding or "utf-8", "backslashreplace"))
