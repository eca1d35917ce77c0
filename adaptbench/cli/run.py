"""`adaptbench run`."""

from typing import Annotated, Any

import typer

from adaptbench.cli.options import split_words, with_settings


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
    from adaptbench.experiment.outputs import Outputs
    from adaptbench.runner.ending import conclude
    from adaptbench.runner.inventory import make_request
    from adaptbench.runner.profiling import profile
    from adaptbench.runner.supervisor import Supervisor

    paths, option_args = split_words(words)
    request = make_request(paths, flags, option_args)
    if request.settings.profile:
        raise typer.Exit(0 if profile(request) else 1)
    outputs = Outputs(request.settings)
    supervisor = Supervisor(request, outputs)
    run, cut_short = supervisor.run()
    raise typer.Exit(conclude(run, cut_short, supervisor.total, request.settings, outputs))
