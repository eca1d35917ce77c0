"""The versions of the frameworks whose private parts we use. `doctor` holds what is installed to them."""

import re
from typing import NamedTuple


class Supported(NamedTuple):
    distributions: tuple[str, ...]  # the names that it is installed under
    first: tuple[int, int]
    last: tuple[int, int]
    otherwise: str


# Before this, Dynamo gives up on compiled code that a capture listens to, and leaves it eager afterwards.
CAPTURES_COMPILED = "2.9"

SUPPORTED = {
    # Before 2.6 Dynamo has no stances, which the watch for a fallback reads.
    "PyTorch": Supported(
        ("torch",),
        (2, 6),
        (2, 14),
        "Compiled code that ran eager may get no compile_fallback, and capture may fail.",
    ),
    # 3.2 is the one that PyTorch 2.6 brings.
    "Triton": Supported(
        ("triton", "pytorch-triton"),
        (3, 2),
        (3, 9),
        "Its own timers stay in place in a script, and a search may compile one kernel at a time.",
    ),
}


def major_and_minor(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))
