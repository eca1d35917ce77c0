"""The run's words on standard error."""

import sys
from contextlib import suppress

from adaptbench.text import plain


def note(*lines: str) -> None:
    relay("".join(f"{plain(line)}\n" for line in lines))


def relay(text: str) -> None:
    """Write `text` as it is. A terminal or a pipe that has gone away must not end the run."""
    with suppress(OSError):
        sys.stderr.write(text)
        sys.stderr.flush()
