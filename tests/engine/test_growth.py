"""What counts as memory that grows with each call."""

from types import SimpleNamespace

import pytest

from adaptbench.engine.growth import GrowthWatch

MIB = 1 << 20


@pytest.mark.parametrize(("each", "leap", "is_growing"), [(2048, 16 * MIB, False), (MIB, 0, True)])
def test_a_trickle_beside_one_leap_is_no_leak(each, leap, is_growing):
    memory = SimpleNamespace(
        held_bytes=lambda: calls * each + leap * (calls > 2),
        free_bytes=lambda: 1 << 40,
        least_growth_bytes=8 * MIB,
        least_bytes_per_call=1024,
    )
    watch = GrowthWatch(memory, 1)
    for calls in range(1, 40):
        watch.look(calls)

    assert (watch.warning(stopped=False) is not None) == is_growing
