"""Sentences that the page shares with the terminal, where a long list ends in "and 2 more".

The page has room for the rest, so each such sentence comes with `all` that it stands for.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from adaptbench.text import whole_of


def sentences(texts: Iterable[str]) -> list[dict[str, Any]]:
    return [{"text": text, "all": whole_of(text)} for text in texts]


def changes(phrases: Sequence[str]) -> dict[str, Any] | None:
    """What changed in a few phrases, and kernel by kernel if those leave any out."""
    whole = [part for phrase in phrases for part in whole_of(phrase) or [phrase]]
    return {"phrases": phrases, "all": whole if any(map(whole_of, phrases)) else None} if phrases else None
