"""A CuPy kernel that works in place: `reset` restores its input, untimed, before every launch."""

import cupy as cp
import numpy as np

import adaptbench as ab

decay = cp.ElementwiseKernel("float32 rate", "float32 x", "x *= expf(-rate)", "decay")


@ab.benchmark(axes={"n": [1 << 18, 1 << 26]})
def cupy_decay(state: ab.State, n: int) -> None:
    values = state.rng.random(n, dtype=np.float32)
    start, expected = cp.asarray(values), values * np.exp(np.float32(-0.5))
    x = start.copy()

    state.set_items(n)
    state.add_reads(x.nbytes)
    state.add_writes(x.nbytes)
    state.run(
        lambda: decay(np.float32(0.5), x),
        reset=lambda: cp.copyto(x, start),
        check=lambda: np.allclose(x.get(), expected),
    )
