"""The run's own messages."""

import sys

from adaptbench.reports.text import plain


def note(*lines: str) -> None:
    print(*map(plain, lines), sep="\n", file=sys.stderr, flush=True)


def relay(text: str) -> None:
    """Pass on users' prints where there is no progress display."""
    print(text, end="", file=sys.stderr, flush=True)
