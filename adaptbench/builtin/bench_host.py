"""Host benchmarks in NumPy, for machines with no GPU."""

import numpy as np
from numpy.typing import NDArray

import adaptbench as ab

# A shared host may never get quiet, and a first look should not wait long for it.
PATIENCE_SECS = 2


def random_floats(state: ab.State) -> NDArray[np.float32]:
    x = state.rng.random(max(state.size // 4, 1), dtype=np.float32)
    state.set_items(x.size)
    state.add_reads(x.nbytes)
    return x


@ab.benchmark(device="cpu", noise_timeout_secs=PATIENCE_SECS)
def host_copy(state: ab.State) -> None:
    x = random_floats(state)
    y = np.empty_like(x)
    state.add_writes(y.nbytes)
    state.run(lambda: np.copyto(y, x), check=lambda: np.array_equal(x, y))


@ab.benchmark(device="cpu", noise_timeout_secs=PATIENCE_SECS)
def host_reduction(state: ab.State) -> None:
    x = random_floats(state)
    total = np.zeros((), np.float32)
    state.run(lambda: x.sum(out=total), check=lambda: np.isclose(total, x.sum(dtype=np.float64), rtol=1e-4))


@ab.benchmark(device="cpu", noise_timeout_secs=PATIENCE_SECS)
def host_matmul(state: ab.State) -> None:
    n = 256
    a, b = state.rng.random((2, n, n), dtype=np.float32)
    c = np.empty_like(a)
    state.add_flops(2 * n**3, dtype="float32")
    state.run(
        lambda: np.einsum("ik,kj->ij", a, b, out=c),  # one thread, where BLAS would take every core
        check=lambda: np.allclose(c, a.astype(np.float64) @ b, rtol=1e-4),
    )
