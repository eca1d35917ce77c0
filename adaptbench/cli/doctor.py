"""adaptbench doctor."""

from typing import Annotated

import typer


def command(
    json_out: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="Also write the findings as JSON; - is standard output."),
    ] = None,
) -> None:
    """Say whether this machine is fit to measure on, and what to do if not."""
    from adaptbench.cli.files import open_output
    from adaptbench.doctor.examination import examine
    from adaptbench.record.io.encode import dumps
    from adaptbench.reports.terminal import console
    from adaptbench.reports.terminal.doctor import doctor_lines
    from adaptbench.reports.terminal.screen import Screen, print_lines

    output = None if json_out is None else open_output(json_out)
    examination = examine()
    out = console(stderr=output is not None and output.is_stdout)
    print_lines(out, list(doctor_lines(examination, Screen.of(out))))
    if output:
        output.write(dumps(examination, 2) + b"\n")
