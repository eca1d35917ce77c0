"""`adaptbench run`."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from adaptbench.cli.options import Watch, split_words, with_settings
from adaptbench.errors import UsageError
from adaptbench.settings import DECLARATIONS

if TYPE_CHECKING:
    from adaptbench.sources.request import Request

_NOT_WITH_WATCH = ("in_process", "profile", "resume", "cluster")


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
    watch: Watch = False,
    *,
    flags: dict[str, Any],
) -> None:
    """Measure benchmarks and save the results.

    The options that benchmarks declare themselves are given like any other flag.
    """
    from adaptbench.cli.session import measure, print_table
    from adaptbench.experiment.precise import PrecisePolicy
    from adaptbench.sources.request import make_request

    paths, option_args = split_words(words)
    read_request = partial(make_request, paths, flags, option_args, ["--watch"])
    if watch:
        _watch(read_request)
    request = read_request()
    if request.settings.profile:
        from adaptbench.experiment.profiling import profile

        raise typer.Exit(0 if profile(request) else 1)
    raise typer.Exit(measure(request, PrecisePolicy(), print_table))


def _watch(read_request: "Callable[[], Request]") -> None:
    from adaptbench.cli.session import measure, print_table
    from adaptbench.cli.watch import keep_answering
    from adaptbench.experiment.outputs import Outputs
    from adaptbench.experiment.precise import PrecisePolicy

    def checked_request() -> "Request":
        request = read_request()
        for name in (name for name in _NOT_WITH_WATCH if getattr(request.settings, name)):
            raise UsageError(
                f"--watch measures anew each time, in local workers. Drop {DECLARATIONS[name].flag}."
            )
        return request

    outputs = Outputs(checked_request().settings)  # the same for all, so that the history gets only one file
    keep_answering(
        checked_request,
        lambda request, control: measure(request, PrecisePolicy(), print_table, control, outputs),
    )
