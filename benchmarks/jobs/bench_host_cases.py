"""The host code of benchmarks.decisions_host. Each case repeats one piece of work, so more work is exact."""

import hashlib
import json
import random

import numpy as np

import adaptbench as ab

EXTRA_PERCENT = 0
PIECES = 20


def _loop():
    total = 0
    for i in range(100):
        total += i * i


def _pieces():
    numbers = [random.Random(i).random() for i in range(100)]
    table, block, array = {str(i): [i, i / 3] for i in range(5)}, bytes(4096), np.linspace(0, 1, 16384)
    return {
        "loop": _loop,
        "sort": lambda: sorted(numbers),
        "json": lambda: json.dumps(table),
        "sha256": lambda: hashlib.sha256(block).digest(),
        "numpy": array.sum,
    }


@ab.benchmark(device="cpu", axes={"case": ["loop", "sort", "json", "sha256", "numpy"]})
def host(state, case):
    pieces = [_pieces()[case]] * (PIECES + PIECES * EXTRA_PERCENT // 100)

    def work():
        for piece in pieces:
            piece()

    state.run(work)
