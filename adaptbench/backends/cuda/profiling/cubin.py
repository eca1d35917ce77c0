"""A hash of one kernel's machine code, from the ELF image that the driver has loaded."""

import hashlib
import struct
from functools import cached_property

_MAGIC = b"\x7fELF\x02"
# Where the sections' table is, an entry's size, their count, and which of them holds the names.
_HEADER = struct.Struct("<40xQ10xHHH")
_SECTION = struct.Struct("<I20xQQ")  # its name, offset and size
_CODE, _PARAMETERS, _LITERALS = b".text.", b".nv.constant0.", b".nv.constant2."
_CONSTANTS = b".nv.constant3"  # the first values of the whole module's __constant__ variables
_HASH_BYTES = 8  # It tells two versions apart, and guards against no one.


def short_hash(*parts: bytes) -> str:
    return hashlib.blake2b(b"".join(parts), digest_size=_HASH_BYTES).hexdigest()


class Cubin:
    def __init__(self, image: bytes) -> None:
        self._image = image

    def code_hash(self, symbol: bytes) -> str | None:
        """Of its instructions and literals, and the functions linked in beside it, but no lines or paths."""
        names = self._sections
        if _CODE + symbol not in names:
            return None
        callees = [n for n in names if n.startswith(_CODE) and _PARAMETERS + n[len(_CODE) :] not in names]
        parts = [_CODE + symbol, _LITERALS + symbol, _CONSTANTS, *sorted(callees)]
        return short_hash(*(self._image[names[part]] for part in parts if part in names))

    @cached_property
    def _sections(self) -> dict[bytes, slice]:
        image = self._image
        if not image.startswith(_MAGIC):
            return {}
        table, entry_bytes, count, names_place = _HEADER.unpack_from(image)
        entries = [_SECTION.unpack_from(image, table + place * entry_bytes) for place in range(count)]
        names_at = entries[names_place][1] if entries else 0
        return {
            image[names_at + name : image.index(0, names_at + name)]: slice(offset, offset + size)
            for name, offset, size in entries
        }
