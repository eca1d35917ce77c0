"""`adaptbench tune`."""

from dataclasses import replace
from typing import Annotated, Any

import typer

from adaptbench.cli.options import split_words, with_settings
from adaptbench.errors import UsageError
from adaptbench.runner.tuning.terms import NOT_FOR_A_RACE, Terms
from adaptbench.settings import DECLARATIONS


@with_settings(DECLARATIONS.keys() - NOT_FOR_A_RACE)
def command(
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
    from adaptbench.experiment.outputs import Outputs
    from adaptbench.runner.inventory import make_request
    from adaptbench.runner.supervisor import Supervisor
    from adaptbench.runner.tuning.ending import conclude
    from adaptbench.runner.tuning.schedule import RaceEachShape
    from adaptbench.suite.options import YIELDING

    terms = Terms.parse(threshold_percent, budget_secs, flags=True)
    paths, option_args = split_words(words)
    for flag in (word.partition("=")[0] for word in option_args):
        if flag.startswith("--") and flag.removeprefix("--") in NOT_FOR_A_RACE - YIELDING:
            raise UsageError(f"A search cannot take {flag}. Give it to run, with the pick.")
    shape_axes = tuple(axis.strip() for given in per or () for axis in given.split(","))
    request = make_request(paths, flags, option_args)
    if not request.paths:
        raise UsageError("Name the benchmarks to tune, as in: adaptbench tune bench_gemm.py")
    config = {name: value for name, value in request.config.items() if name not in NOT_FOR_A_RACE}
    request = replace(request, config=config, shape_axes=shape_axes)
    outputs = Outputs(request.settings)
    supervisor = Supervisor(request, outputs, RaceEachShape(terms))
    run, cut_short = supervisor.run()
    raise typer.Exit(conclude(run, cut_short, request.settings, outputs))
