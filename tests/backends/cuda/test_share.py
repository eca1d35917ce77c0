"""A result's share of the memory's ceiling, and the warning for counts that cannot be true."""

import pytest

from adaptbench.analysis.pooling import pool_rounds
from adaptbench.measuring.execute import execute
from adaptbench.settings import resolve
from tests.support import records
from tests.support.fake_cuda import L2_BYTES, PEAK_BYTES_PER_SECOND

US = 1e-6
BYTES = int(PEAK_BYTES_PER_SECOND * 10 * US)
MEMORY = {"per_second": 1e12, "source": "measured", "percent": 125.0}
COPY = {
    "bytes_read": 12_500_000,
    "bytes_written": 12_500_000,
    "ceiling": {"bound": "memory", "percent": 125.0, "memory": MEMORY, "compute": None},
}


def measure(fake, read, written, **settings):
    def benchmark(state):
        state.run(lambda: fake.work(10 * US))
        state.add_reads(read)
        state.add_writes(written)

    return execute(benchmark, name="b", device="gpu", settings=resolve(settings), extras=False)


@pytest.mark.parametrize(
    ("read", "written", "settings", "is_wrong"),
    [
        (BYTES // 2, BYTES // 2 + L2_BYTES // 2, {}, False),
        (BYTES // 2, BYTES // 2 + L2_BYTES * 3 // 2, {}, True),
        (BYTES + L2_BYTES // 2, 0, {}, True),
        (BYTES // 2, BYTES // 2 + L2_BYTES * 3 // 2, {"hot": True}, False),
        (BYTES // 2, BYTES // 2 + L2_BYTES * 3, {"hot": True}, True),
    ],
)
def test_above_peak_is_for_what_the_l2_cannot_explain(fake_gpu, read, written, settings, is_wrong):
    warnings = measure(fake_gpu, read, written, **settings)["warnings"]

    assert [warning["code"] for warning in warnings] == ["above_peak"] * is_wrong


def test_the_share_counts_the_write_back_that_one_round_measured_and_the_bandwidth_does_not():
    rounds = [records.specialization(writeback_secs=secs, **COPY) for secs in (10 * US, None, None)]

    pooled = pool_rounds(rounds, range(3))

    assert (pooled["ceiling"]["percent"], pooled["bytes_per_second"]) == pytest.approx((250 / 3, 1.25e12))
    assert "counting the write-back" in repr(records.run(pooled))


def test_an_older_file_s_share_stands_as_it_was_written():
    text = repr(records.run(records.specialization(writeback_secs=10 * US, **COPY)))

    assert "125% mem" in text and "counting" not in text
