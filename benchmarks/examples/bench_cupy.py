"""A CuPy kernel that works in place: its input is restored, untimed, before every launch."""

import cupy as cp
import numpy as np

import adaptbench as ab

decay = cp.ElementwiseKernel("float32 rate", "float32 x", "x *= expf(-rate)", "decay")


@ab.benchmark(axes={"n": [1 << 18, 1 << 26]})
def cupy_decay(state: ab.State, n: int) -> None:
    x, rate = cp.asarray(state.rng.random(n, dtype=np.float32)), np.float32(0.5)

    state.set_items(n)
    state.add_reads(x.nbytes)
    state.add_writes(x.nbytes)
    state.run(lambda: decay(rate, x), reference=lambda: x * np.exp(-rate))
