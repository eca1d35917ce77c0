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
    def inputs() -> jax.Array:
        values = state.rng.standard_normal((rows, 4096), dtype=np.float32)
        return jax.device_put(values, jax.devices("gpu")[0])

    def eager(x: jax.Array) -> jax.Array:
        return jax.numpy.exp(x) / jax.numpy.exp(x).sum(axis=1, keepdims=True)

    state.set_items(rows)
    state.add_reads(rows * 4096 * 4)
    state.add_writes(rows * 4096 * 4)
    # No block_until_ready: the timer waits for what is returned. JAX's arrays cannot be given new values, so
    # the check needs `inputs`.
    state.run(softmax, inputs=inputs, reference=eager)
