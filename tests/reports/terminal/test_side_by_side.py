"""--pivot, --sort and --top."""

import re

import pytest
from rich.cells import cell_len

from adaptbench import UsageError
from adaptbench.cli import show
from adaptbench.reports.exporters import markdown
from adaptbench.reports.terminal.screen import Screen, as_text
from adaptbench.reports.terminal.table import View, run_lines
from tests.support.records import failure, name_of, run, specialization, write

MICROS = {(1, "ours"): 50, (1, "torch"): 100, (2, "ours"): 100, (2, "torch"): 800}


def entries(micros=MICROS, *, baseline=True, **changes):
    return [
        specialization(
            "norm",
            time * 1e-6,
            axes={"n": n, "impl": impl},
            baseline=name_of("norm", {"n": n, "impl": "torch"}) if baseline else None,
            **changes,
        )
        for (n, impl), time in micros.items()
    ]


def shown(record, top=None, width=100, encoding="utf-8", **view):
    return as_text(run_lines(record, Screen(width, encoding), top, View(**view)))


def names(lines):
    return [line.split("  ")[0].removeprefix("norm, impl: ") for line in lines if line.startswith("norm, ")]


def test_a_run_with_a_baseline_prints_its_rivals_side_by_side():
    lines = shown(run(*entries(bytes_read=10**8)))
    assert [re.sub(r"±0\.\d\d", "±#.##", line) for line in lines[:7]] == [
        "Test GPU: CUDA events, cold cache (read sweep), burst",
        "norm: speed-ups over torch",
        "                torch ──────────────  ours ─────────────────────────────────",
        "n                   time  throughput      time  speed-up  95% CI  throughput",
        "1               100.0 µs   1.00 TB/s  50.00 µs     2.00×  ±#.##%   2.00 TB/s",
        "2               800.0 µs    125 GB/s  100.0 µs     8.00×  ±#.##%   1.00 TB/s",
        "geometric mean                                     4.00×",
    ]


def test_without_a_baseline_the_first_value_serves():
    record = run(*entries(baseline=False))
    assert len(names(shown(record))) == 4
    lines = shown(record, pivot=["impl"])
    assert lines[1] == "norm: speed-ups over ours" and lines[6].split()[-1] == "0.250×"


def test_benchmarks_can_be_the_rivals_and_other_results_keep_their_rows():
    rivals = [specialization(algo, secs, axes={"n": 1}) for algo, secs in (("a", 1e-4), ("b", 5e-5))]
    assert "2.00×" in shown(run(*rivals), pivot=["algo"])[4]
    lines = shown(run(*entries(), specialization("copy")), pivot=["impl"])
    assert lines[2].startswith("copy ") and "norm: speed-ups over torch" in lines


def test_failures_ties_and_warnings_show_in_their_cells():
    warned = entries({(3, "ours"): 100}, warnings=[{"code": "drift", "message": "It moved."}])
    record = run(
        *entries(MICROS | {(3, "torch"): 100.1, (4, "torch"): 9}),
        *warned,
        failures=[failure("norm", axes={"n": 4, "impl": "ours"})],
    )
    lines = shown(record)
    assert "100.0 µs !" in lines[6] and "~1.00×" in lines[6]
    assert lines[7].split()[3:] == ["failed", "-", "-"]
    assert lines[8].endswith("2.52× in 3")
    assert "~: the 95% interval of the speed-up includes 1" in lines
    assert "warning drift: norm, impl: ours, n: 3" in lines


def test_a_flat_table_is_followed_by_the_mean():
    sentence = "norm: geometric mean of the speed-ups over torch in 2 cases: ours 4.00×."
    record = run(*entries())
    lines = shown(record, pivot=())
    assert len(names(lines)) == 4 and sentence in lines
    assert sentence in markdown.export(record).decode() and sentence in record._repr_html_()


def test_unlike_methods_stand_side_by_side_only_when_asked_and_then_it_is_said():
    hot = entries({key: time for key, time in MICROS.items() if key[1] == "ours"}, method={"cache": "hot"})
    record = run(*entries()[1::2], *hot)
    assert len(names(shown(record))) == 4
    heading = " ".join(shown(record, pivot=["impl"])[:2])
    assert heading.startswith("The methods differ.") and "hot cache, burst (ours)" in heading


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
def test_many_rivals_take_several_tables_and_nothing_is_cut(encoding):
    impls = ["torch", *(f"漢\x1b{number}" for number in range(9))]
    record = run(*entries({(n, impl): 100 + at for n in (1, 2) for at, impl in enumerate(impls)}))
    assert len(names(shown(record, width=80))) == 20
    lines = shown(record, width=80, encoding=encoding, pivot=["impl"])
    text = "\n".join(lines)
    assert max(map(cell_len, lines)) <= 80 and text.encode(encoding) and "\x1b" not in text
    assert all(text.count(f"{100 + at}.0 ") == 2 for at in range(1, 10))


@pytest.mark.parametrize(
    ("key", "first"),
    [
        ("time", ["ours, n: 1", "torch, n: 1"]),
        ("-time", ["torch, n: 2", "torch, n: 1"]),
        ("speed-up", ["ours, n: 2", "ours, n: 1"]),
        ("bandwidth", ["ours, n: 1", "torch, n: 1"]),
        ("-n", ["ours, n: 2", "torch, n: 2"]),
    ],
)
def test_sort_and_top(key, first):
    lines = shown(run(*entries(bytes_read=1000)), 2, sort=key)
    assert names(lines) == first and "… and 2 more." in lines


def test_sort_and_top_pick_a_pivots_rows():
    lines = shown(run(*entries(baseline=False)), 1, pivot=["impl"], sort="-speed-up")
    assert lines[4].split()[0] == "2" and lines[5] == "… and 2 more."


def test_top_alone_gives_the_fastest(tmp_path, capsys):
    show.command(str(write(tmp_path / "r.json", *reversed(entries()))), top=1)
    assert names(capsys.readouterr().out.splitlines()) == ["ours, n: 1"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"pivot": "imp"}, "no axis 'imp'. Did you mean impl"),
        ({"pivot": ""}, "no axis ''. The axes are algo, impl, n"),
        ({"pivot": "impl", "flat": True}, "give one of them"),
        ({"sort": "tim"}, "no column 'tim'. Did you mean time"),
        ({"sort": "error"}, "no result of this run has a value for error"),
    ],
)
def test_bad_flags(tmp_path, capsys, flags, message):
    with pytest.raises(UsageError, match=message):
        show.command(str(write(tmp_path / "r.json", *entries())), **flags)
    assert not capsys.readouterr().out


def test_one_rival_has_no_mean():
    lines = shown(run(*entries(baseline=False)), pivot=["algo"])
    assert "800.0 µs" in "".join(lines) and "geometric mean" not in "".join(lines)
