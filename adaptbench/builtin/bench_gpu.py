"""A copy, a reduction and a compute-bound kernel, on seeded random data."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

import adaptbench as ab
from adaptbench import cuda
from adaptbench.backends.cuda.compile.parameters import KERNELS

BLOCK = 256
REDUCTION_BLOCKS = 4096
SERIES_TERMS = 1024

Floats = NDArray[np.float32]


def random_floats(state: ab.State, nbytes: int) -> Floats:
    """A whole number of float4s."""
    x = state.rng.random(4 * max(nbytes // 16, 1), dtype=np.float32)
    state.set_items(x.size)
    state.add_reads(x.nbytes)
    return x


def run(
    state: ab.State,
    x: Floats,
    outputs: int,
    bind: Callable[[cuda.DeviceArray, cuda.DeviceArray], Callable[[], None]],
    is_right: Callable[[Floats], object],
) -> None:
    """Time a kernel from `x` to `outputs` floats, on one set of buffers or on several in rotation."""

    def buffers() -> tuple[Callable[[], None], cuda.DeviceArray, cuda.DeviceArray]:
        source, target = cuda.to_device(x), cuda.empty(outputs)
        return bind(source, target), source, target

    state.add_writes(4 * outputs)
    if state.settings.cache == "rotate":
        state.run(
            lambda launch, *_: launch(), buffers=buffers, check=lambda *args: is_right(args[2].to_numpy())
        )
    else:
        launch, _, y = buffers()
        state.run(launch, check=lambda: is_right(y.to_numpy()))


@ab.benchmark
def copy(state: ab.State) -> None:
    x = random_floats(state, state.size)
    kernel, count = cuda.compile(KERNELS / "copy.cu", "copy"), x.size // 4
    run(
        state,
        x,
        x.size,
        lambda source, target: kernel.bind(source, target, count, grid=-(-count // BLOCK), block=BLOCK),
        lambda y: np.array_equal(x, y),
    )


@ab.benchmark
def reduction(state: ab.State) -> None:
    x = random_floats(state, state.size)
    kernel, total = cuda.compile(KERNELS / "reduce.cu", "reduce"), x.sum(dtype=np.float64)
    run(
        state,
        x,
        REDUCTION_BLOCKS,
        lambda source, target: kernel.bind(source, target, x.size // 4, grid=REDUCTION_BLOCKS, block=BLOCK),
        lambda sums: np.isclose(sums.sum(dtype=np.float64), total, rtol=1e-4),
    )


@ab.benchmark
def series(state: ab.State) -> None:
    x = random_floats(state, state.size // 8) * np.float32(0.9)
    kernel, grid = cuda.compile(KERNELS / "series.cu", "series<float>"), -(-x.size // (4 * BLOCK))
    state.add_flops(2 * SERIES_TERMS * x.size, dtype="float32")
    run(
        state,
        x,
        x.size,
        lambda source, target: kernel.bind(source, target, x.size, SERIES_TERMS, grid=grid, block=BLOCK),
        lambda y: np.allclose(y, 1 / (1 - x), rtol=1e-4),
    )
