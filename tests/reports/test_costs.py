"""A call's other costs in the tables, the exports and a comparison."""

import csv
import io
import json

from adaptbench.analysis.comparison import compare_runs
from adaptbench.cli import show
from adaptbench.reports.comparison import json as comparison_json
from adaptbench.reports.comparison import markdown as comparison_markdown
from adaptbench.reports.comparison import terminal
from adaptbench.reports.exporters import bencher, gbench, markdown, openmetrics
from adaptbench.reports.exporters import csv as csv_exporter
from adaptbench.reports.terminal.screen import Screen, as_text
from adaptbench.reports.terminal.table import View, run_lines
from tests.support import records
from tests.support.costs import USUAL, costed, eager_and_graph, every_story
from tests.support.records import run, specialization


def table(shown, **view):
    return as_text(run_lines(shown, Screen(100), view=View(**view)))


def test_ordinary_costs_leave_the_table_as_it_is_without_them():
    assert table(run(costed())) == table(run(specialization("add", 2e-6)))
    assert markdown.export(run(costed())) == markdown.export(run(specialization("add", 2e-6)))


def test_a_speed_up_that_is_very_different_in_a_loop_is_told():
    pair = run(*eager_and_graph())
    assert table(pair)[4:] == [
        "",
        "Other costs change the answer for 1 result:",
        "  model, impl: graph: 8.10× faster in a loop (35.00 µs against 283.5 µs)",
        "",
        "adaptbench show FILE --costs gives the other costs.",
        "2 measured in 1.0 s.",
    ]
    assert "| 1.28× | ±0.76% | 35.00 µs | 8.10× |" in markdown.export(pair).decode()
    assert ">8.10×<" in pair._repr_html_()


def test_what_changes_no_time_or_speed_up_is_behind_a_flag():
    usual, asked = ("\n".join(table(every_story(), all_costs=all_costs)) for all_costs in (False, True))
    assert "negate: a later kernel pays 7.200 µs for its writes" in usual and "for 2 results" in usual
    for text in ("192 MiB", "6.500 s", "loop speed-up", "first call: with any compilation"):
        assert text in asked and text not in usual
    assert "change the answer" not in asked and "--costs" not in asked


def test_of_many_whose_answer_changes_the_furthest_off_are_named():
    lines = table(run(*(costed(f"k{n}", 10e-6, loop_secs=n * 1e-4) for n in (2, 5, 1, 4, 3))))
    start = lines.index("Other costs change the answer for 5 results, most of all:")
    assert lines[start + 1 : start + 5] == [
        *(f"  k{n}: the host holds a loop to {n}00.0 µs a call" for n in (5, 4, 3)),
        "",
    ]


def test_a_win_that_the_write_back_undoes_is_told():
    rivals = costed("old", 10e-6, baseline="old"), costed("new", 8e-6, writeback_secs=7e-6, baseline="old")
    assert "  new: 1.50× slower with write-back (15.00 µs against 10.00 µs)" in table(run(*rivals))


def test_in_a_terminal_each_row_of_costs_takes_one_line():
    rows = [costed("layer_norm", axes={"dtype": "bfloat16", "impl": impl}) for impl in ("eager", "compiled")]
    lines = as_text(run_lines(run(*rows), Screen(64, interactive=True), view=View(all_costs=True)))
    figures = [line for line in lines if "2.000 µs" in line]
    assert len(figures) > 4 and all("eager" in line or "compiled" in line for line in figures)


def test_show_and_the_prompt_give_them_all(tmp_path, capsys):
    show.command(str(records.write(tmp_path / "r.json", costed(method={"backward": True}))), costs=True)
    for text in (capsys.readouterr().out, repr(run(costed(method={"backward": True}))[0])):
        assert all(figure in text for figure in ("8.000 µs", "4 KiB", "20.00 ms", "backward pass"))


def test_every_export_that_has_room_carries_them():
    figures = USUAL | {"loop_secs": 9e-6, "writeback_secs": 1e-6}
    both = run(costed(**figures), specialization("older"))
    new, older = both
    held = (new.host_seconds, new.loop_seconds, new.writeback_seconds, new.first_call_seconds)
    assert (*held, new.peak_memory_bytes) == tuple(figures.values())
    assert older.loop_seconds is older.peak_memory_bytes is None

    assert [{key: row[key] for key in figures} for row in both.rows()] == [figures, dict.fromkeys(figures)]
    cells = list(csv.DictReader(io.StringIO(csv_exporter.export(both).decode())))
    assert {key: float(cells[0][key]) for key in figures} == figures and cells[1]["loop_secs"] == ""
    rows = json.loads(gbench.export(both))["benchmarks"]
    assert figures.items() <= rows[0].items() and "loop_secs" not in rows[1]
    assert json.loads(bencher.export(both))["add"]["loop-latency"] == {"value": 9000}
    (gauge,) = (line for line in openmetrics.export(both).splitlines() if b"loop_time_seconds{" in line)
    assert gauge.endswith(b" 9e-06")


def test_compare_remarks_on_a_slower_loop_and_keeps_its_verdict():
    base = run(costed("a", 20e-6, loop_secs=20e-6), costed("b"))
    comparison = compare_runs(base, run(costed("a", 20e-6, loop_secs=80e-6), costed("b")))
    remark = "4.00× slower in a loop (80.00 µs against 20.00 µs)"
    assert not comparison.regressed
    assert f"  a: {remark}" in as_text(terminal.lines(comparison, Screen(100)))
    assert f"- a: {remark}" in comparison_markdown.export(comparison).decode()
    assert [
        pair["other_costs"] for pair in json.loads(comparison_json.export(comparison))["comparisons"]
    ] == [
        {"loop_secs": {"base": 20e-6, "new": 80e-6, "remark": remark}},
        {},
    ]
    hot = run(costed("a", 20e-6, loop_secs=80e-6, method={"cache": "hot"}))
    assert b"loop" not in comparison_markdown.export(compare_runs(base, hot))
