"""What the commands that turn saved runs into other files share."""

import sys
from collections.abc import Iterable

from adaptbench.errors import UsageError
from adaptbench.record.io.output import Output
from adaptbench.text import plain


def open_output(path: str, *, inputs: Iterable[str] = (), named: bool = True) -> Output:
    if not path:
        raise UsageError("An output's path cannot be empty; - is standard output.")
    return Output(path, inputs=inputs, named=named)


def warn(message: str) -> None:
    print("Warning:", plain(message), file=sys.stderr)
