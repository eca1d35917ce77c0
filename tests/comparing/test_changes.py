import json

import pytest

from adaptbench.comparing.changes import what_changed
from adaptbench.comparing.comparison import compare_runs
from adaptbench.reports.comparison import json as as_json
from adaptbench.reports.comparison import markdown, words
from tests.support import records

LAUNCH = {
    "grid": [64, 1, 1],
    "block": [256, 1, 1],
    "registers_per_thread": 32,
    "shared_bytes": 0,
    "local_bytes": 0,
    "occupancy_percent": 100.0,
}


def kernel(name="scale(float*)", us=10.0, launches=1.0, **launch):
    return {"name": name, "launches_per_call": launches, "time_secs": us * 1e-6} | LAUNCH | launch


def changes(before, after, moved_us=0.0):
    base, new = (records.specialization(kernels=kernels) for kernels in (before, after))
    return what_changed(base, new, moved_us * 1e-6)


@pytest.mark.parametrize(
    ("launch", "said"),
    [
        ({"registers_per_thread": 48, "occupancy_percent": 62.5}, "registers 32 → 48, occupancy 100% → 62%"),
        ({"local_bytes": 96}, "now spills (96 B of local memory)"),
        ({"grid": [32, 1, 4], "block": [128, 1, 1]}, "block 256 → 128, grid 64 → 32×1×4"),
        ({"shared_bytes": 2048}, "shared memory 0 B → 2 KiB"),
    ],
)
def test_a_launch_that_differs_is_described(launch, said):
    assert changes([kernel()], [kernel(**launch)]) == (said,)


def test_nothing_is_said_of_what_is_alike_or_was_not_measured():
    unknown = dict.fromkeys(LAUNCH)

    assert changes([kernel()], [kernel(us=12)], moved_us=2) == ()
    assert changes([kernel(**unknown)], [kernel(local_bytes=96)]) == ()
    assert changes(None, [kernel()]) == ()


def test_kernels_that_come_and_go_are_counted_and_named():
    before = [kernel(), kernel("sum(float*)")]
    after = [*before, kernel("void ns::cast<float>(int*)", 2), kernel("[memset]", 1)]

    assert changes(before, after) == ("2 kernels → 3", "adds cast, [memset]")
    assert changes(after, before) == ("3 kernels → 2", "drops cast, [memset]")


def test_files_without_kernels_still_give_their_count():
    base, new = (records.specialization(calls={"kernels_per_call": count}) for count in (1, 2))

    assert what_changed(base, new, 0) == ("1 kernel → 2",)


def test_a_librarys_other_choice_is_called_that():
    before, after = ([kernel(f"nvjet_sm90_tst_{tile}")] for tile in ("256x128", "128x128"))

    assert changes(before, after) == (
        "another cuBLAS kernel: nvjet_sm90_tst_256x128 → nvjet_sm90_tst_128x128",
    )


def test_another_instance_of_a_template_is_the_same_kernel():
    before = [kernel("void tile<64>(float*)"), kernel("a()")]
    after = [kernel("void tile<128>(float*)", registers_per_thread=40), kernel("b()")]

    assert changes(before, after) == ("tile<64> → tile<128>: registers 32 → 40", "a → b")


def test_one_kernel_is_blamed_only_if_it_holds_the_difference():
    def call(first_us, second_us):
        return [kernel("first()", first_us), kernel("second()", second_us)]

    assert changes(call(10, 5), call(10.1, 8), 3) == ("the difference is in second: 5.000 µs → 8.000 µs",)
    assert changes(call(10, 8), call(10, 5), -3) == ("the difference is in second: 8.000 µs → 5.000 µs",)
    assert changes(call(10, 5), call(11.5, 6.5), 3) == ()
    assert changes(call(10, 5), call(10, 5.5), 3) == ()  # It is in the gaps.
    assert changes(call(10, 5), call(10, 8), 0) == ()


def test_counters_are_told_where_they_moved_by_much():
    def counted(read_mib, hits):
        counters = {"dram_read_bytes": read_mib << 20, "dram_write_bytes": None, "l2_hit_percent": hits}
        return records.specialization(counters=counters)

    assert what_changed(counted(64, 50), counted(66, 55), 0) == ()
    assert what_changed(counted(64, 50), counted(128, 2), 0) == (
        "DRAM reads 64 MiB → 128 MiB",
        "L2 hits 50% → 2%",
    )


def test_every_output_has_it_beside_the_verdict():
    base = records.run(records.pooled(kernels=[kernel()]))
    new = records.run(records.pooled(seconds=30e-6, kernels=[kernel(registers_per_thread=96)]))

    comparison = compare_runs(base, new)

    assert words.what_changed(comparison) == ["copy (slower): registers 32 → 96"]
    assert "| **slower** | registers 32 → 96 |" in markdown.export(comparison).decode()
    assert json.loads(as_json.export(comparison))["comparisons"][0]["changes"] == ["registers 32 → 96"]
