"""Which of a call's other costs change the story."""

import pytest

from adaptbench.api.results import Result
from adaptbench.record.costs import notable, remarks
from tests.support.costs import MIB, costed
from tests.support.records import specialization


def result(us, loop_us=None, **changes):
    return Result(costed(seconds=us * 1e-6, loop_secs=loop_us and loop_us * 1e-6, **changes))


@pytest.mark.parametrize(
    ("measured", "costs"),
    [
        (result(2, 8), []),
        (result(1400, 1600), []),
        (result(88, 285), ["loop_secs"]),
        (result(88, host_secs=285e-6), ["host_secs"]),
        (result(88, 285, device="cpu"), []),
        (result(12, 17, writeback_secs=7.2e-6), ["writeback_secs"]),
        (result(178, 182, writeback_secs=4.2e-6), []),
        (result(1.5, 8, writeback_secs=0.5e-6), []),
        (Result(specialization()), []),
    ],
)
def test_one_result(measured, costs):
    assert notable(measured) == costs


@pytest.mark.parametrize(
    ("base", "other", "said"),
    [
        (result(44.8, 283.5), result(35, 35), "8.10× faster in a loop (35.00 µs against 283.5 µs)"),
        (result(3, 6), result(2, 18), "3.00× slower in a loop"),
        (result(100, 100), result(90, 130), "1.30× slower in a loop"),
        (result(88, 285), result(40, 280), "about as fast in a loop"),
        (result(2, 8), result(2, 20), "2.50× slower in a loop"),
        (result(15), result(12, writeback_secs=7e-6), "1.27× slower with write-back"),
        (result(9), result(9, peak_memory_bytes=64 * MIB), "peak memory 64 MiB against 4 KiB"),
        (result(9), result(9, first_call_secs=6.5), "first call 6.500 s against 20.00 ms"),
    ],
)
def test_a_ratio_that_hides_something_gets_one_remark_either_way_round(base, other, said):
    (remark,) = remarks(base, other).values()
    assert remark.startswith(said)
    assert remarks(other, base).keys() == remarks(base, other).keys()


@pytest.mark.parametrize(
    ("base", "other"),
    [
        (result(4, 8), result(2, 8)),
        (result(2, 8), result(2, 13)),
        (result(100, 100), result(90, 112)),
        (result(300, 280), result(100, 110)),
        (result(9, peak_memory_bytes=0), result(9, peak_memory_bytes=MIB)),
        (result(9, first_call_secs=1e-4), result(9, first_call_secs=0.3)),
        (result(9, first_call_secs=9.0, device="cpu"), result(9)),
        (Result(specialization()), result(2, 300, peak_memory_bytes=1 << 30)),
        (result(0, 0), result(0, 0)),
    ],
)
def test_what_is_ordinary_or_unknown_gets_none(base, other):
    assert remarks(base, other) == remarks(other, base) == {}
