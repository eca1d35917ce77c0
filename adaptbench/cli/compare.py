"""adaptbench compare."""

from typing import Annotated

import typer

from adaptbench.comparing.verdict import DEFAULT_THRESHOLD_PERCENT
from adaptbench.errors import UsageError


def command(
    base: Annotated[str, typer.Argument(metavar="BASE", help="The earlier results, ours or another tool's.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The results to judge.")],
    threshold_percent: Annotated[
        float, typer.Option(metavar="PERCENT", help="A smaller change is never faster or slower.")
    ] = DEFAULT_THRESHOLD_PERCENT,
    force: Annotated[
        bool, typer.Option("--force", help="Give verdicts on runs that are not comparable.")
    ] = False,
    json_out: Annotated[
        str | None, typer.Option(metavar="PATH", help="Also write JSON here; - is standard output.")
    ] = None,
    markdown_out: Annotated[
        str | None, typer.Option(metavar="PATH", help="Also write Markdown for a pull request here.")
    ] = None,
) -> None:
    """Say which specializations got faster or slower.

    Exits 1 on a regression or a new failure, and 2 if the runs are not comparable.
    """
    from adaptbench.cli.files import open_output
    from adaptbench.comparing.comparison import compare_runs
    from adaptbench.record.io.load import load
    from adaptbench.reports.comparison import json, markdown, terminal
    from adaptbench.reports.terminal import console
    from adaptbench.reports.terminal.screen import Screen, print_lines

    wanted = ((json.export, json_out), (markdown.export, markdown_out))
    outputs = [(export, open_output(path, inputs=[base, new])) for export, path in wanted if path is not None]
    places = [output.file or "-" for _, output in outputs if output.file or output.is_stdout]
    if len(set(places)) < len(places):
        raise UsageError("--json-out and --markdown-out must go to different places.")
    if base == new == "-":
        raise UsageError("Only one of BASE and NEW can be standard input.")

    comparison = compare_runs(load(base), load(new), threshold_percent=threshold_percent, force=force)
    for export, output in outputs:
        output.write(export(comparison))
    out = console(stderr="-" in places)
    print_lines(out, terminal.lines(comparison, Screen.of(out)))

    if comparison.unrelated:
        raise UsageError("The runs have nothing in common: no specialization was measured in both.")
    if comparison.pairs and not comparison.comparable:
        differences = dict.fromkeys(text for pair in comparison.pairs for text in pair.differences)
        raise UsageError(
            f"The runs are not comparable ({'; '.join(differences)}). "
            "Measure both the same way, or add --force for verdicts all the same."
        )
    if comparison.regressed:
        raise typer.Exit(1)
