"""Moves a round's buffers. Where they lie changes a time by up to some percent, and steadily."""

import random
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from adaptbench.backends.cuda.driver.api import driver
from adaptbench.backends.cuda.driver.memory import empty
from adaptbench.backends.cuda.driver.streams import active_torch

_PAGE_BYTES, _SMALL_BYTES = 2 << 20, 512
_MOST_PAGES = 16
# PyTorch takes the cached block that fits best, so only ballast of about its size moves a buffer.
_TORCH_MIB = (64, 32, 16, 8, 4, 0.5)  # each up to twice this
_ROOM_BYTES = 1 << 30  # With less to spare, the set-up may need it all.


@contextmanager
def displaced(seed: int) -> Iterator[None]:
    """Hold some memory of a random size, which the allocator would have handed out first."""
    rng, ballast = random.Random(seed), []
    code, free, _ = driver().cuMemGetInfo()
    with suppress(Exception):  # A round in the same place is better than none.
        if not code and free > _ROOM_BYTES:
            if torch := active_torch():
                sizes = [int(mib * 2 ** (20 + rng.random())) for mib in _TORCH_MIB]
                ballast += [torch.empty(size, dtype=torch.uint8, device="cuda") for size in sizes]
            else:
                sizes = [_SMALL_BYTES * rng.randrange(1, 2048), _PAGE_BYTES * rng.randrange(1, _MOST_PAGES)]
                ballast += [empty(size, np.uint8) for size in sizes]
    yield
