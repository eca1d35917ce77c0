"""Host code, timed by the host's clock and labelled so. It needs no GPU."""

import numpy as np

import adaptbench as ab


@ab.benchmark(axes={"n": [1 << 12, 1 << 16], "kind": ["quicksort", "stable"]}, device="cpu")
def host_sort(state: ab.State, n: int, kind: str) -> None:
    shuffled = state.rng.permutation(n)
    values = shuffled.copy()

    state.set_items(n)
    state.add_reads(values.nbytes)
    state.add_writes(values.nbytes)
    # Without `reset`, every call but the first would sort an array that is already sorted.
    state.run(
        lambda: values.sort(kind=kind),
        reset=lambda: np.copyto(values, shuffled),
        check=lambda: np.array_equal(values, np.arange(n)),
    )
