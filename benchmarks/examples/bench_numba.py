"""A Numba kernel: one step of heat diffusion on a square grid."""

import numpy as np
from numba import cuda

import adaptbench as ab

# numba-cuda may still ask for this alias, which NumPy 2.5 removed.
vars(np).setdefault("row_stack", np.vstack)


@cuda.jit
def diffuse(field, out):
    column, row = cuda.grid(2)
    if row < out.shape[0] and column < out.shape[1]:
        vertical = field[row, column + 1] + field[row + 2, column + 1]
        horizontal = field[row + 1, column] + field[row + 1, column + 2]
        out[row, column] = np.float32(0.25) * (vertical + horizontal)


@ab.benchmark(axes={"side": [1024, 4096]})
def numba_diffusion(state: ab.State, side: int) -> None:
    values = state.rng.random((side + 2, side + 2), dtype=np.float32)
    expected = (values[:-2, 1:-1] + values[2:, 1:-1] + values[1:-1, :-2] + values[1:-1, 2:]) / 4
    # Device arrays: given NumPy's, Numba would copy and synchronize in every call.
    field, out = cuda.to_device(values), cuda.device_array((side, side), np.float32)
    launch = diffuse[(-(-side // 32), -(-side // 8)), (32, 8)]

    state.set_items(side * side)
    state.add_reads(values.nbytes)
    state.add_writes(expected.nbytes)
    state.add_flops(4 * side * side, dtype="float32")
    state.run(lambda: launch(field, out), check=lambda: np.allclose(out.copy_to_host(), expected))
