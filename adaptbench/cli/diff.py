"""`adaptbench diff`."""

from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from adaptbench import parsers
from adaptbench.analysis.change import DEFAULT_THRESHOLD_PERCENT
from adaptbench.cli.compare import ComparisonOutputs, Force, JsonOut, MarkdownOut, Threshold, exit_by
from adaptbench.cli.options import Watch, flags_of, split_words, with_settings
from adaptbench.errors import UsageError
from adaptbench.settings import DECLARATIONS

_GROUPS = ("Selection", "Building", "Data", "Method", "Stopping", "Temperature")


@with_settings([*_GROUPS, "devices", "lock_clocks", "counters", "trace_kernels"])
def command(
    context: typer.Context,
    ref: Annotated[str, typer.Argument(metavar="REF", help="The base: a branch, a tag or a commit.")],
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PATH]...",
            help="Benchmark files, or folders of bench_*.py and bench_*.cu. With none: the paths of "
            "[tool.adaptbench]. Or one script, with its arguments.",
            show_default=False,
        ),
    ] = None,
    threshold_percent: Threshold = DEFAULT_THRESHOLD_PERCENT,
    time_limit_secs: Annotated[
        float | None,
        typer.Option(
            metavar="SECS",
            help="Stop measuring after this long. By default 45, or more for a large or slow suite.",
        ),
    ] = None,
    build: Annotated[
        str | None, typer.Option(metavar="CMD", help="Run this shell command once in each side's tree first.")
    ] = None,
    share: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="Let the base use this file or folder, such as data. Repeatable."),
    ] = None,
    same_benchmarks: Annotated[
        bool, typer.Option("--same-benchmarks", help="Run the working tree's benchmark files on both sides.")
    ] = False,
    changed_only: Annotated[
        bool,
        typer.Option(
            "--changed-only", help="Leave out what has the same machine code and launches on both sides."
        ),
    ] = False,
    watch: Watch = False,
    force: Force = False,
    json_out: JsonOut = None,
    markdown_out: MarkdownOut = None,
    base_out: Annotated[
        str | None, typer.Option(metavar="PATH", help="Save the revision's run here.")
    ] = None,
    new_out: Annotated[
        str | None, typer.Option(metavar="PATH", help="Save the working tree's run here.")
    ] = None,
    *,
    flags: dict[str, Any],
) -> None:
    """Measure the working tree against a git revision.

    The two take turns until each specialization is faster, slower or the same. Exits 1 on a regression or a
    new failure, 2 if they cannot be compared, and 3 if it could not tell.
    """
    from adaptbench.experiment.control import Control
    from adaptbench.experiment.diff import DiffOptions, DiffSession
    from adaptbench.experiment.script_diff import ScriptDiff
    from adaptbench.record.io.document import encode
    from adaptbench.reports.terminal.progress import ProgressDisplay
    from adaptbench.sources.request import Request, make_request
    from adaptbench.sources.scripts import is_script

    words = words or []
    is_of_a_script = bool(words) and is_script(Path(words[0]))
    paths, option_args = ([Path(words[0])], words[1:]) if is_of_a_script else split_words(words)
    _refuse_misplaced(ref, [] if is_of_a_script else option_args)
    if time_limit_secs is not None:
        parsers.parse("--time-limit-secs", parsers.number(0, inclusive=False), time_limit_secs)
    options = DiffOptions(
        ref=ref,
        threshold_percent=parsers.parse("--threshold-percent", parsers.number(0), threshold_percent),
        time_limit_secs=time_limit_secs,
        build=build,
        share=[Path(parsers.parse("--share", parsers.path, path)) for path in share or ()],
        same_benchmarks=same_benchmarks,
        changed_only=changed_only,
        force=force,
    )
    read_request = partial(make_request, paths, flags, option_args, flags_of(context))
    request = read_request()
    wanted = {
        "--json-out": json_out,
        "--markdown-out": markdown_out,
        "--base-out": base_out,
        "--new-out": new_out,
    }
    outputs = ComparisonOutputs(wanted, inputs=[])

    def answer(request: Request, control: Control) -> None:
        with closing(ProgressDisplay()) as display:
            diff = (ScriptDiff if is_of_a_script else DiffSession)(request, options, display, control).run()
        control.require_current()
        outputs.show(diff.comparison)
        for side, run in zip(("base", "new"), diff.runs, strict=True):
            if output := outputs.by_flag.get(f"--{side}-out"):
                output.write(encode(run.record, request.settings.spaces_per_indent))
        if diff.interrupted:
            raise typer.Exit(130)
        exit_by(diff.comparison)

    if watch:
        from adaptbench.cli.watch import keep_answering

        options.find_revision()  # No save could mend a slip in these.
        keep_answering(read_request, answer, builds=bool(build))
    control = Control()
    with closing(control.servers):
        answer(request, control)


def _refuse_misplaced(ref: str, option_args: list[str]) -> None:
    """A flag that diff does not know would be taken for the revision, or for a benchmark's option."""
    only_for_run = {declared.flag for declared in DECLARATIONS.values()}
    for word in (ref, *option_args):
        if (flag := word.partition("=")[0]) in only_for_run:
            raise UsageError(f"{flag} is a flag of adaptbench run that diff does not take. See --help.")
    if ref.startswith("-"):
        raise UsageError(
            f"The revision must come before {ref}, as in adaptbench diff main benchmarks/ {ref}."
        )
