"""A run whose other costs tell every kind of story. Its figures are synthetic."""

from tests.support.records import run, specialization

MIB = 1 << 20
# A small kernel, slower to launch than to run, and otherwise unremarkable.
USUAL = {
    "host_secs": 8e-6,
    "loop_secs": 8e-6,
    "writeback_secs": 0.0,
    "first_call_secs": 0.02,
    "peak_memory_bytes": 4096,
}


def costed(algo="add", seconds=2e-6, **changes):
    return specialization(algo, seconds, **USUAL | changes)


def eager_and_graph():
    shared = {"baseline": "model, impl: eager"}
    return [
        costed("model", 44.8e-6, axes={"impl": "eager"}, host_secs=280e-6, loop_secs=283.5e-6, **shared),
        costed("model", 35e-6, axes={"impl": "graph"}, loop_secs=35e-6, **shared),
    ]


def every_story():
    shared = {"baseline": "norm, impl: eager", "bytes_read": 64 * MIB}
    return run(
        costed(),
        *eager_and_graph(),
        costed("negate", 12e-6, loop_secs=15e-6, writeback_secs=7.2e-6, bytes_written=40 * MIB),
        costed("norm", 90e-6, axes={"impl": "eager"}, loop_secs=88e-6, peak_memory_bytes=192 * MIB, **shared),
        costed("norm", 30e-6, axes={"impl": "compiled"}, loop_secs=31e-6, first_call_secs=6.5, **shared),
    )
