"""The user's own figures, counters and kernels, from the benchmark to the tables and the exports."""

import csv
import io
import json
from fractions import Fraction

import numpy as np
import pytest
from rich.cells import cell_len

import adaptbench as ab
from adaptbench.analysis.pooling import pool_rounds
from adaptbench.measuring.execute import execute
from adaptbench.reports.exporters import bencher, gbench, github, markdown, openmetrics
from adaptbench.reports.exporters import csv as csv_exporter
from adaptbench.reports.terminal.screen import Screen, as_text
from adaptbench.reports.terminal.table import View, run_lines
from adaptbench.settings import resolve
from tests.support import records
from tests.support.records import run, specialization

COUNTERS = {
    "dram_read_bytes": 1 << 20,
    "dram_write_bytes": 0,
    "l2_hit_percent": 25.0,
    "achieved_occupancy_percent": 80.0,
    "sm_throughput_percent": 12.0,
    "memory_throughput_percent": None,
}
LAUNCH = {"grid": [8, 2, 1], "block": [256, 1, 1], "registers_per_thread": 40, "occupancy_percent": 75.0}
LAUNCH |= dict.fromkeys(("shared_bytes", "local_bytes", "code_hash", "launch_hash"))
KERNELS = [
    {"name": "void cub::Scan<int>(int*)", "launches_per_call": 1, "time_secs": 5e-6} | dict.fromkeys(LAUNCH),
    {"name": "void cub::Sweep<int>(int*)", "launches_per_call": 4, "time_secs": 15e-6} | LAUNCH,
]


def table(record, width=100, **view):
    return as_text(run_lines(record, Screen(width), view=View(**view)))


def recorded(**figures):
    def benchmark(state):
        state.record(first=1)
        state.run(int)
        state.record(**figures)

    return execute(benchmark, name="b", device="cpu", settings=resolve({"launches": 5}))["recorded"]


def test_recorded_values_become_plain_ones():
    given = [
        np.float32(0.1),
        np.array([3]),
        np.True_,
        np.float32("inf"),
        1 << 2000,
        1 << 70,
        Fraction(1, 2),
        np.int8,
        (1, 2),
    ]
    wanted = [0.1, 3, True, None, None, 2.0**70, 0.5, "int8", "(1, 2)"]
    figures = recorded(**{f"x{at}": value for at, value in enumerate(given)}, self="text")
    assert repr(list(figures.values())) == repr([1, *wanted, "text"])
    records.validate(records.document(specialization(recorded=figures)))
    with pytest.raises(ab.UsageError, match=r"x is an array of shape \(2,\)"):
        recorded(x=np.ones(2))


def test_pooling_keeps_what_only_the_first_round_has():
    limit = {"per_second": 1e12, "source": "measured", "percent": 1}
    ceiling = {"bound": "memory", "percent": 1, "memory": limit, "compute": None}
    first = specialization(seconds=30e-6, kernels=KERNELS, counters=COUNTERS, ceiling=ceiling, bytes_read=1)
    first |= {"recorded": {"a": 1, "b": 1}, "reference_error": 0.5}
    timed = [{"name": KERNELS[1]["name"], "launches_per_call": 4, "time_secs": 14e-6}]
    for kernels, wanted in ((None, KERNELS[::-1]), (timed, [timed[0] | LAUNCH])):
        later = [
            specialization(seconds=secs, kernels=kernels, recorded={"a": a}, reference_error=0, bytes_read=1)
            for secs, a in ((21e-6, 2), (20e-6, 3))
        ]
        pooled = pool_rounds([first, *later], [0, 0, 1])
        assert (pooled["kernels"], pooled["counters"]) == (wanted, COUNTERS)
        assert (pooled["recorded"], pooled["reference_error"]) == ({"a": 2, "b": 1}, 0.5)
        assert pooled["ceiling"]["memory"]["per_second"] == 1e12


def test_rows_have_a_column_only_for_what_some_result_has():
    usual = list(run(specialization(axes={"n": 1})).rows()[0])
    own = {"tile": 128, "n": 2, "seconds": 3}
    rich = specialization("a", axes={"n": 1}, recorded=own, counters=COUNTERS, host_name="node7")
    first, second = run(rich, specialization("b")).rows()
    added = [*list(COUNTERS)[:-1], "host_name", "tile", "recorded_n", "recorded_seconds"]
    assert list(first) == list(second) == usual + added
    assert [first[key] for key in ("n", "recorded_n", "seconds", "l2_hit_percent")] == [1, 2, 20e-6, 25]
    assert {second[key] for key in added} == {None}


def test_every_export_carries_them(tmp_path):
    own = {"tile": 128, "path": "=a|b", "skipped": True, "real_time": 7}
    record = run(specialization(recorded=own, counters=COUNTERS, reference_error=0.25))
    (row,) = csv.DictReader(io.StringIO(csv_exporter.export(record).decode()))
    assert (row["tile"], row["path"], row["dram_read_bytes"]) == ("128", "'=a|b", "1048576")
    assert "| 128 | \\=a\\|b | True | 7 | 0.25 | 1 MiB | 0 B | 25% |" in markdown.export(record).decode()
    (row,) = json.loads(gbench.export(record))["benchmarks"]
    assert (row["tile"], row["recorded_real_time"], row["reference_error"]) == (128, 7, 0.25)
    (tmp_path / "g.json").write_bytes(gbench.export(record))
    assert ab.load(tmp_path / "g.json")[0].seconds == pytest.approx(20e-6)
    assert "tile=128, path==a|b" in json.loads(github.export(record))[0]["extra"]
    measures = json.loads(bencher.export(record))["copy"]
    assert (measures["recorded-tile"], measures["l2-hit-percent"]) == ({"value": 128}, {"value": 25})
    gauges = {
        line.split("{")[0]: line.split()[-1] for line in openmetrics.export(record).decode().splitlines()
    }
    assert (gauges["adaptbench_recorded_skipped"], gauges["adaptbench_l2_hit_ratio"]) == ("1", "0.25")


def test_they_stand_beside_the_times_or_in_tables_of_their_own():
    record = run(specialization(recorded={"tile": 128}, reference_error=0.25, counters=COUNTERS))
    lines = table(record, 120)
    assert lines[1].endswith("tile  max error  DRAM read  DRAM write  L2 hits  occupancy  SM load")
    assert lines[2].endswith("128       0.25      1 MiB         0 B      25%        80%      12%")
    assert "Held to a reference: 1 result, off by at most 0.25." in lines
    assert "Counters" in table(record, 80)
    assert "tile 128, max error 0.25" in repr(record[0]) and ">L2 hits<" in record._repr_html_()


def test_many_figures_with_awkward_names_fit_and_stay_text():
    own = {f"漢\x1b<{number}": number + 1000 for number in range(20)}
    record = run(specialization(recorded=own))
    lines = table(record, 80)
    assert max(map(cell_len, lines)) <= 80 and "\x1b" not in "".join(lines)
    assert all(str(value) in "".join(lines) for value in own.values())
    assert "<0" not in record._repr_html_() + markdown.export(record).decode()


def test_kernels_leave_an_ordinary_table_as_it_is_until_asked_for():
    record = run(specialization(kernels=KERNELS))
    assert table(record) == table(run(specialization()))
    assert table(record, kernels=True)[4:9] == [
        "Kernels",
        "copy",
        "   75%  15.00 µs  4 × Sweep",
        "                  grid 8×2, block 256, 40 registers, occupancy 75%",
        "   25%  5.000 µs  Scan",
    ]
    assert "however small the grid" in " ".join(table(record, kernels=True))
    assert "  75% 15.00 µs 4 × Sweep: grid 8×2, block 256, 40 registers, occupancy 75%" in repr(record[0])


def test_under_cupti_a_result_names_its_kernels_on_one_line():
    many = [KERNELS[0] | {"name": f"kernel_{number}", "time_secs": 1e-6} for number in range(20)]
    lines = table(run(specialization(kernels=KERNELS + many, method={"timer": "cupti"})), 60)
    assert lines[3:5] == ["    38% 4 × Sweep, 13% Scan, 2.5% kernel_0, 19 more", ""]


def test_a_rankings_rows():
    rivals = {"slow": lambda: sum(range(20_000)), "quick": int}
    ranking = ab.compare(rivals, device="cpu", launches=20)
    quick, slow = ranking.rows()
    assert (quick["name"], quick["seconds"]) == ("quick", ranking.results["quick"].seconds)
    assert (quick["ratio"], quick["verdict"]) == (ranking.ratios["quick"], ranking.verdicts["quick"])
    assert (slow["speedup"], slow["speedup_ci95_low"]) == (1, None)
