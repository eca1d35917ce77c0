"""JAX launches on streams of its own, so it is timed by CUPTI, which sees them all."""

import os

import jax
import numpy as np

import adaptbench as ab

# JAX would take three quarters of the GPU's memory at its first array.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

softmax = jax.jit(jax.nn.softmax)


@ab.benchmark(axes={"rows": [128, 16384]}, timer="cupti")
def jax_softmax(state: ab.State, rows: int) -> None:
    values = state.rng.standard_normal((rows, 4096), dtype=np.float32)
    expected = np.exp(values) / np.exp(values).sum(axis=1, keepdims=True)
    x = jax.device_put(values, jax.devices("gpu")[0])

    state.set_items(rows)
    state.add_reads(values.nbytes)
    state.add_writes(values.nbytes)
    state.run(
        lambda: softmax(x),  # no block_until_ready: the timer waits for what is returned
        check=lambda: np.allclose(np.asarray(softmax(x)), expected, rtol=1e-4),
    )
