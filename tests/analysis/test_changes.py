import json

import pytest

from adaptbench.analysis.changes import code_changed, what_changed
from adaptbench.analysis.comparison import compare_runs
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
    "code_hash": None,
    "launch_hash": None,
}
HASHED = {"code_hash": "c0de", "launch_hash": "1a"}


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


@pytest.mark.parametrize(
    ("new", "moved_us", "said", "changed"),
    [
        ({}, 0, (), False),
        ({}, 2, ("the same machine code and launches",), False),
        ({"code_hash": "beef"}, 0, ("other machine code",), True),
        (
            {"code_hash": "beef", "registers_per_thread": 40},
            2,
            ("other machine code, registers 32 → 40",),
            True,
        ),
        ({"launch_hash": "2b"}, 2, ("other scalar arguments or sizes",), True),
        ({"launch_hash": "2b", "grid": [32, 1, 1]}, 2, ("grid 64 → 32",), True),
        ({"code_hash": None}, 2, (), None),
        ({"launch_hash": None}, 2, (), None),
        ({"launch_hash": None, "code_hash": "beef"}, 2, ("other machine code",), True),
    ],
)
def test_it_says_whether_the_code_changed_where_that_is_known(new, moved_us, said, changed):
    sides = [kernel(**HASHED)], [kernel(**HASHED | new)]

    assert (changes(*sides, moved_us), code_changed(*sides)) == (said, changed)


def test_a_copy_needs_no_code_to_be_the_same_but_another_kernel_is_a_change():
    copy = kernel("[memcpy]", launch_hash="1a")

    assert code_changed([copy], [copy]) is False
    assert changes([copy], [copy | {"launch_hash": "2b"}]) == ("another size",)
    assert code_changed([copy], [copy, kernel(**HASHED)]) is True
    assert code_changed(None, [copy]) is None


def test_the_rows_whose_code_is_the_same_share_one_line():
    def run(*hashes):
        rows = [
            records.specialization(name, kernels=[kernel(**HASHED | {"code_hash": code})])
            for name, code in zip("abc", hashes, strict=True)
        ]
        return records.run(*rows)

    def said(*hashes):
        return words.what_changed(compare_runs(run("1", "1", "1"), run(*hashes)))

    assert said("1", "1", "1") == ["All: the same machine code and launches"]
    assert said("2", "1", "1")[1:] == ["The rest: the same machine code and launches"]
    assert said(None, "1", "1") == ["b; c: the same machine code and launches"]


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

    assert changes(before, after) == ("tile<64 → 128>: registers 32 → 40", "a → b")


@pytest.mark.parametrize(
    "space", ["cub::CUB_{}_SM_900", "cub::_V_{}_SM_800_900", "thrust::THRUST_{}_SM_900_NS"]
)
def test_a_new_release_of_cub_is_no_change_of_kernel(space):
    def scan(version, policy):
        return [
            kernel("void {0}::Scan<{0}::hub<int>::Policy{1}>(int*)".format(space.format(version), policy))
        ]

    assert changes(scan(300001, 900), scan(300100, 900)) == ()
    assert changes(scan(300001, 900), scan(300100, 1000)) == ("Scan<Policy900 → Policy1000>",)


def test_of_two_long_names_only_the_part_that_differs_is_told():
    name = "cudnn_generated_fort_native_sdpa_sm90_flash_fprop_wgmma_f16_knob_7_{}_4x1x1_cga1x1x1_kernel0_0"

    assert changes([kernel(name.format("64x128"))], [kernel(name.format("128x128"))]) == (
        "another cuDNN kernel: …7_64x128_4x1x1… → …7_128x128_4x1x1…",
    )


def test_a_memset_does_not_make_one_kernel_several():
    def call(kernel_us, memset_us, **launch):
        return [kernel(us=kernel_us, **launch), kernel("[memset]", memset_us)]

    assert changes(call(10, 1), call(13, 1, registers_per_thread=40), 3) == ("registers 32 → 40",)
    assert changes(call(10, 1), call(10, 4), 3) == ("the difference is in [memset]: 1.000 µs → 4.000 µs",)


def test_the_worst_regression_is_told_first():
    def side(factors, registers):
        launch = [kernel(registers_per_thread=registers)]
        return records.run(
            *(records.pooled(n, f * 20e-6, kernels=launch) for n, f in zip("abcd", factors, strict=True))
        )

    comparison = compare_runs(side([1] * 4, 32), side([0.8, 1.5, 0.5, 3], 40))

    assert [line[0] for line in words.what_changed(comparison)] == list("dbca")
    assert [line[2] for line in markdown.export(comparison).decode().splitlines()[-4:]] == list("dbca")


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
