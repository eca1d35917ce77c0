"""A hash of a file's own bytes, as its last key.

While it holds, the file is as we wrote it, and a reader is spared the far slower checksum of its values.
Where it is broken or missing, as in any file that another program has saved, that checksum decides.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator

_END = re.compile(rb'"text_sha256": ?"([0-9a-f]{64})"\n?}\n\Z')
_LONGEST_END = 100


def sealed(pieces: Iterable[bytes], indent: int) -> Iterator[bytes]:
    """`pieces` end where the last key should stand."""
    whole = hashlib.sha256()
    for piece in pieces:
        whole.update(piece)
        yield piece
    ending = b'"text_sha256": "%s"\n}\n' if indent else b'"text_sha256":"%s"}\n'
    yield ending % whole.hexdigest().encode()


def is_sealed(data: bytes) -> bool:
    end = _END.search(data, max(len(data) - _LONGEST_END, 0))
    return end is not None and hashlib.sha256(memoryview(data)[: end.start()]).hexdigest().encode() == end[1]
