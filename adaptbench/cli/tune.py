"""`adaptbench tune`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from adaptbench.cli.options import flags_of, split_words, with_settings
from adaptbench.errors import UsageError
from adaptbench.experiment.search_options import NOT_FOR_A_SEARCH, SearchOptions
from adaptbench.settings import DECLARATIONS

if TYPE_CHECKING:
    from rich.console import Console

    from adaptbench.cli.session import Summary
    from adaptbench.record.run import RunView


@with_settings(DECLARATIONS.keys() - NOT_FOR_A_SEARCH)
def command(
    context: typer.Context,
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PATH]...",
            help="Benchmark files, or folders of them. With none: the paths of [tool.adaptbench].",
            show_default=False,
        ),
    ] = None,
    per: Annotated[
        list[str] | None,
        typer.Option(
            metavar="AXIS",
            help="Pick a best for each value of this axis, as for each of the cases. Repeatable.",
            show_default=False,
        ),
    ] = None,
    budget_secs: Annotated[
        str | None,
        typer.Option(metavar="SECS", help="The time for each shape, compiling included.", show_default=False),
    ] = None,
    threshold_percent: Annotated[
        str, typer.Option(metavar="PERCENT", help="Times this close to the best are tied with it.")
    ] = "1",
    *,
    flags: dict[str, Any],
) -> None:
    """Race each benchmark's axes, and name the fastest configuration for each shape.

    A configuration that fails is listed with its reason. The exit code is 1 only if a shape has no pick.
    """
    from adaptbench.cli.session import measure
    from adaptbench.experiment.search import SearchPolicy
    from adaptbench.sources.request import make_request

    options = SearchOptions.parse(threshold_percent, budget_secs, flags=True)
    paths, option_args = split_words(words)
    for flag in (word.partition("=")[0] for word in option_args):
        if flag.startswith("--") and flag.removeprefix("--") in NOT_FOR_A_SEARCH:
            raise UsageError(f"A search cannot take {flag}. Give it to run, with the pick.")
    shape_axes = tuple(axis.strip() for given in per or () for axis in given.split(","))
    request = make_request(paths, flags, option_args, flags_of(context))
    if not request.paths:
        raise UsageError("Name the benchmarks to tune, as in: adaptbench tune bench_gemm.py")
    config = {name: value for name, value in request.config.items() if name not in NOT_FOR_A_SEARCH}
    request = replace(request, config=config, shape_axes=shape_axes)
    raise typer.Exit(measure(request, SearchPolicy(options), _print))


def _print(run: "RunView", terminal: "Console") -> "Summary":
    """Only the picks count: a shape fails if it has none."""
    from adaptbench.api.tuning import Tuning
    from adaptbench.cli.session import Summary
    from adaptbench.reports.terminal import notes
    from adaptbench.reports.terminal.screen import Line, Screen, print_lines
    from adaptbench.reports.tuning import across_shapes

    searches, screen = Tuning.from_run(run), Screen.of(terminal)
    lines: list[Line] = []
    for search in searches:
        heading, *rest = map(screen.words, repr(search).split("\n"))
        lines.append([(heading, "bold")])
        for text in rest:  # The table and the reasons are indented, and stay on their lines.
            lines += [[(text, "")]] if text.startswith(" ") else screen.paragraph(text, hang=2)
        lines.append([])
    for text in across_shapes(searches):
        lines += [*screen.paragraph(text, hang=2), []]
    if run.failures and (file := notes.saved_file(run)):
        lines += screen.paragraph(notes.where_the_rest_is(file, {"": "each failure in full"}), "dim")
    lines += screen.paragraph(f"{notes.totals(run)} {notes.incomplete_mark(run)}".strip())
    print_lines(terminal, lines)
    bests = [search.rows()[0] for search in searches]
    return Summary(
        failed=any(best["status"] in ("failed", "unranked") for best in bests),
        warnings=sum(len((best["warnings"] or "").split()) for best in bests),
    )
