"""`adaptbench run`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from adaptbench.cli.options import split_words, with_settings

if TYPE_CHECKING:
    from rich.console import Console

    from adaptbench.cli.session import Summary
    from adaptbench.record.run import RunView


@with_settings()
def command(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PATH]...",
            help="Benchmark files (.py, .cu or .so), or folders of bench_*.py and bench_*.cu. With none: "
            "the paths of [tool.adaptbench], else the built-in suite.",
            show_default=False,
        ),
    ] = None,
    *,
    flags: dict[str, Any],
) -> None:
    """Measure benchmarks and save the results.

    The options that benchmarks declare themselves are given like any other flag.
    """
    from adaptbench.cli.session import measure
    from adaptbench.experiment.precise import PrecisePolicy
    from adaptbench.sources.request import make_request

    paths, option_args = split_words(words)
    request = make_request(paths, flags, option_args)
    if request.settings.profile:
        from adaptbench.experiment.profiling import profile

        raise typer.Exit(0 if profile(request) else 1)
    raise typer.Exit(measure(request, PrecisePolicy(), _print))


def _print(run: "RunView", terminal: "Console") -> "Summary":
    from adaptbench.cli.session import Summary
    from adaptbench.reports.terminal.table import print_run

    print_run(run, terminal)
    warnings = len(run.warnings) + sum(len(result.warnings) for result in run)
    return Summary(failed=bool(run.failures), warnings=warnings)
