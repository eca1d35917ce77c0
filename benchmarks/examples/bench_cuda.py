"""CUDA C++ with no framework: compile a .cu file, move NumPy arrays, bind and launch."""

from pathlib import Path

import numpy as np

import adaptbench as ab
from adaptbench import cuda


@ab.benchmark(axes={"n": [1 << 18, 1 << 26], "block": [128, 512]})
def cuda_axpy(state: ab.State, n: int, block: int) -> None:
    kernel = cuda.compile(Path(__file__).with_name("axpy.cu"), "axpy")
    x, y = state.rng.random((2, n), dtype=np.float32)
    device_x, device_y, out = cuda.to_device(x), cuda.to_device(y), cuda.empty(n, np.float32)
    quads = n // 4
    launch = kernel.bind(2.0, device_x, device_y, out, quads, grid=-(-quads // block), block=block)

    state.set_items(n)
    state.add_reads(x.nbytes + y.nbytes)
    state.add_writes(out.nbytes)
    state.add_flops(2 * n, dtype="float32")
    state.run(lambda: (launch(), out)[1], reference=lambda: 2 * x + y)
