"""What the commands that turn saved runs into other files share."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress

from adaptbench.errors import UsageError
from adaptbench.record.io.output import Output
from adaptbench.text import plain


def open_output(path: str, *, inputs: Iterable[str]) -> Output:
    """A destination that is none of the inputs, since writing it would lose that run."""
    if not path:
        raise UsageError("An output's path cannot be empty; - is standard output.")
    output = Output(path)
    for file in inputs:
        with suppress(OSError):
            if output.file and os.path.samefile(output.file, file):
                raise UsageError(f"Writing {path} would replace the input {file}. Choose another path.")
    return output


def warn(message: str) -> None:
    print("Warning:", plain(message), file=sys.stderr)
