"""adaptbench merge."""

import sys
from typing import Annotated

import typer


def command(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="The runs of --shard I/N.")],
    output: Annotated[
        str, typer.Option("-o", "--output", metavar="OUT", help="Where the run goes; - is standard output.")
    ],
) -> None:
    """Join shards into one run.

    With shards missing it says which, and marks the run incomplete.
    """
    from adaptbench.cli.files import open_output, warn
    from adaptbench.experiment.saved import open_run
    from adaptbench.record.io.document import encode
    from adaptbench.record.io.merge import merge
    from adaptbench.settings import DECLARATIONS
    from adaptbench.text import counted, plain

    destination = open_output(output)  # It may be one of the inputs, to which later shards are added.
    inputs = [(file, open_run(file, "text")) for file in files]
    for _, part in inputs:
        for warning in part.warnings:
            warn(warning.message)
    merged = merge(inputs, ["adaptbench", "merge", *files, "-o", output])
    run = merged.run
    indent = run.context["settings"].get("spaces_per_indent", DECLARATIONS["spaces_per_indent"].default)
    destination.write(encode(run.record, min(max(indent, 0), 16)))

    for message in merged.warnings:
        warn(message)
    held = [counted(len(run), "result")]
    held += [
        f"{len(entries):,} {what}"
        for what, entries in (("failed", run.failures), ("skipped", run.skipped))
        if entries
    ]
    where = "" if destination.is_stdout else f" into {plain(output)}"
    mark = "" if run.complete else " The run is marked incomplete."
    print(f"Merged {counted(len(files), 'file')}{where}: {', '.join(held)}.{mark}", file=sys.stderr)
