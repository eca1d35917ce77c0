"""adaptbench compare, and the flags, outputs and exit codes that diff has in common with it."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from adaptbench.analysis.change import DEFAULT_THRESHOLD_PERCENT
from adaptbench.errors import UsageError

if TYPE_CHECKING:
    from adaptbench.analysis.comparison import Comparison

Threshold = Annotated[
    float, typer.Option(metavar="PERCENT", help="A smaller change is never faster or slower.")
]
Force = Annotated[bool, typer.Option("--force", help="Give verdicts on runs that are not comparable.")]
JsonOut = Annotated[
    str | None, typer.Option(metavar="PATH", help="Also write JSON here; - is standard output.")
]
MarkdownOut = Annotated[
    str | None, typer.Option(metavar="PATH", help="Also write Markdown for a pull request here.")
]


def command(
    base: Annotated[
        str | None, typer.Argument(metavar="[BASE]", help="The earlier results, ours or another tool's.")
    ] = None,
    new: Annotated[str | None, typer.Argument(metavar="[NEW]", help="The results to judge.")] = None,
    threshold_percent: Threshold = DEFAULT_THRESHOLD_PERCENT,
    force: Force = False,
    json_out: JsonOut = None,
    markdown_out: MarkdownOut = None,
) -> None:
    """Say which specializations got faster or slower; with no files, between this folder's last two runs.

    Exits 1 on a regression or a new failure, 2 if the runs are not comparable, and 3 if it could not tell.
    """
    from adaptbench.analysis.comparison import compare_runs
    from adaptbench.experiment.saved import open_run

    if base is None:
        base, new = _last_two_runs()
    elif new is None:
        raise UsageError(
            f"Name a second file to compare with {base}, or none for this folder's last two runs."
        )
    outputs = ComparisonOutputs({"--json-out": json_out, "--markdown-out": markdown_out}, [base, new])
    if base == new == "-":
        raise UsageError("Only one of BASE and NEW can be standard input.")
    runs = open_run(base, "figures"), open_run(new, "figures")
    comparison = compare_runs(*runs, threshold_percent=threshold_percent, force=force)
    outputs.show(comparison)
    exit_by(comparison)


def _last_two_runs() -> tuple[str, str]:
    from adaptbench.notes import note
    from adaptbench.record.io.latest import last_two_runs
    from adaptbench.settings import resolve
    from adaptbench.suite.config import read_config

    try:
        here = Path.cwd()
    except FileNotFoundError:
        raise UsageError("The current folder has been deleted. Change to one that exists.") from None
    base, new = last_two_runs(here, Path(resolve(read_config(here).settings).json_out))
    for side, run in (("Base:", base), ("New: ", new)):
        note(f"{side} {os.path.relpath(run.file)}, begun {run.began:%Y-%m-%d %H:%M:%S}")
    return os.path.relpath(base.file), os.path.relpath(new.file)


class ComparisonOutputs:
    """The destinations that were given, by their flags. They are checked before any work is done."""

    def __init__(self, paths: Mapping[str, str | None], inputs: Sequence[str]) -> None:
        from adaptbench.cli.files import open_output

        self.by_flag = {
            flag: open_output(path, inputs=inputs) for flag, path in paths.items() if path is not None
        }
        taken: dict[object, str] = {}
        for flag, output in self.by_flag.items():
            if (output.file or output.is_stdout) and taken.setdefault(output.file, flag) != flag:
                raise UsageError(f"{taken[output.file]} and {flag} must go to different places.")

    def show(self, comparison: "Comparison") -> None:
        from adaptbench.reports.comparison import json, markdown, terminal
        from adaptbench.reports.terminal import console
        from adaptbench.reports.terminal.screen import Screen, print_lines

        for flag, export in (("--json-out", json.export), ("--markdown-out", markdown.export)):
            if flag in self.by_flag:
                self.by_flag[flag].write(export(comparison))
        out = console(stderr=any(output.is_stdout for output in self.by_flag.values()))
        print_lines(out, terminal.lines(comparison, Screen.of(out)))


def exit_by(comparison: "Comparison") -> None:
    if comparison.unrelated:
        raise UsageError("The runs have nothing in common: no specialization was measured in both.")
    if comparison.pairs and not comparison.comparable:
        from adaptbench.record.likeness import cure

        differences = "; ".join({text: None for pair in comparison.pairs for text in pair.differences})
        raise UsageError(
            f"The runs are not comparable ({differences}). {cure(differences)} "
            "Or add --force for verdicts all the same."
        )
    if comparison.regressed:
        raise typer.Exit(1)
    if comparison.doubts:
        raise typer.Exit(3)
