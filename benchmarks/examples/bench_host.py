"""Host code, timed by the host's clock and labelled so. It needs no GPU."""

import numpy as np

import adaptbench as ab


@ab.benchmark(axes={"n": [1 << 12, 1 << 16], "kind": ["quicksort", "stable"]}, device="cpu")
def host_sort(state: ab.State, n: int, kind: str) -> None:
    values = state.rng.permutation(n)

    state.set_items(n)
    state.add_reads(values.nbytes)
    state.add_writes(values.nbytes)
    # It sorts in place, so `values` is restored before every call.
    state.run(lambda: values.sort(kind=kind), check=lambda: np.array_equal(values, np.arange(n)))
