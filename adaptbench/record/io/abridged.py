"""A result without its samples, which are most of its memory and which no table shows."""

from typing import Any

from msgspec import Raw

from adaptbench.record.io.encode import dumps


class Abridged(dict[str, Any]):
    """It is signed and written as the whole result was, before any upgrade, so it must not be changed."""

    __slots__ = ("digest", "text")

    def __init__(self, whole: dict[str, Any], digest: bytes = b"", text: Raw | None = None) -> None:
        """The whole result's digest and JSON, for one that is to be signed and written again."""
        super().__init__(whole, raw_samples_secs=(), timeline=None)
        self.pop("batches", None)
        self.digest, self.text = digest, text


def text_of(entry: object) -> bytes:
    """The whole entry as one line of JSON."""
    if not isinstance(entry, Abridged):
        return dumps(entry)
    assert entry.text is not None
    return bytes(entry.text)
