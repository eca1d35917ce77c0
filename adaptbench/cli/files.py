"""What the commands that turn saved runs into other files share."""

import sys
from collections.abc import Iterable

from adaptbench.errors import UsageError
from adaptbench.record.io.output import Output
from adaptbench.text import plain


def open_output(path: str, *, inputs: Iterable[str], saves_run: bool = False) -> Output:
    """A destination that is none of the inputs. Only one that `saves_run` may replace a results file."""
    if not path:
        raise UsageError("An output's path cannot be empty; - is standard output.")
    output = Output(path, inputs=inputs)
    if not saves_run:
        output.spare_results()
    return output


def warn(message: str) -> None:
    print("Warning:", plain(message), file=sys.stderr)
