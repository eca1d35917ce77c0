"""Which of a library's GPU code a card would run. cuobjdump could say, but nvcc's wheel lacks it."""

import mmap
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

# A fatbin starts with its magic number, its version and the size of this header, and then that of its images.
_FATBIN = re.compile(re.escape(b"\x50\xed\x55\xba\x01\x00\x10\x00") + b"(.{8})", re.DOTALL)
# An image's header: its kind, the sizes of the header and of the code, the architecture, and flags.
_IMAGE = struct.Struct("<H2xIQ12xI8xQ")
_PTX, _MACHINE_CODE = 1, 2
_ONE_ARCHITECTURE = 1 << 20  # the flag of sm_90a and its like


class _Image(NamedTuple):
    """The driver prefers the greatest."""

    kind: int
    capability: int
    is_specific: bool

    def runs_on(self, card: int) -> bool:
        if self.is_specific:
            return self.capability == card
        in_family = self.kind == _MACHINE_CODE and self.capability // 10 == card // 10
        return self.capability <= card and (in_family or self.kind == _PTX)

    def __str__(self) -> str:
        return f"{'compute' if self.kind == _PTX else 'sm'}_{self.capability}{'a' * self.is_specific}"


def difference(base: Path, new: Path, arch: str) -> str | None:
    """Such as "compute_75 → sm_90", on a card of `arch`. One side may have more targets."""
    before, after = (_run_on(file, int(arch.removeprefix("sm_"))) for file in (base, new))
    if before <= after or after <= before:
        return None
    return " → ".join(" and ".join(sorted(targets)) for targets in (before, after))


def _run_on(library: Path, card: int) -> set[str]:
    found = set()
    with (
        suppress(OSError, ValueError),
        open(library, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as contents,
    ):
        for start, size in [(fatbin.end(), fatbin[1]) for fatbin in _FATBIN.finditer(contents)]:
            images = _images(contents, start, start + int.from_bytes(size, "little"))
            if usable := [image for image in images if image.runs_on(card)]:
                found.add(str(max(usable)))
    return found


def _images(contents: mmap.mmap, at: int, end: int) -> Iterator[_Image]:
    while at + _IMAGE.size <= end <= len(contents):
        kind, header_bytes, code_bytes, capability, flags = _IMAGE.unpack_from(contents, at)
        if kind in (_PTX, _MACHINE_CODE):
            yield _Image(kind, capability, bool(flags & _ONE_ARCHITECTURE))
        at += max(header_bytes + code_bytes, _IMAGE.size)
