"""Each row of a table takes one line, with ordinary names in an ordinary terminal."""

import re

import pytest
from rich.cells import cell_len

import adaptbench as ab
from adaptbench.analysis.comparison import compare_runs
from adaptbench.reports.comparison import terminal
from adaptbench.reports.terminal.screen import Screen, as_text
from adaptbench.reports.terminal.table import run_lines
from tests.support.records import run, specialization

TILES = {"BLOCK_SIZE_M": (64, 128), "BLOCK_SIZE_N": (32, 256), "BLOCK_SIZE_K": (16, 48), "num_stages": (3, 5)}
TILES |= {"num_warps": (4, 8), "GROUP_SIZE_M": (7, 7)}
CONFIGS = [{axis: values[place] for axis, values in TILES.items()} for place in (0, 1)]


def compared(screen, algo="copy", **axes):
    def side(*factors):
        sizes = (16384, 67108864)
        return run(
            *(
                specialization(algo, f * 1e-4, axes=axes | {"n": n})
                for f, n in zip(factors, sizes, strict=True)
            )
        )

    return as_text(terminal.lines(compare_runs(side(1, 1), side(2, 1.01)), screen))


@pytest.mark.parametrize("interactive", [False, True])
@pytest.mark.parametrize("width", [80, 100])
@pytest.mark.parametrize("algo", ["copy", "漢字" * 8, "attention_forward_" * 3])
def test_a_comparisons_row_has_its_case_and_its_verdict(algo, width, interactive):
    lines = compared(Screen(width, interactive=interactive), algo, dtype="bfloat16", impl="compiled")
    text = "\n".join(lines)
    assert max(map(cell_len, lines)) <= width
    assert re.search(r"16384 +100.0 µs  200.0 µs  2.000 .*slower", text)
    assert re.search(r"67108864 +100.0 µs  101.0 µs  1.010 .*inconclusive", text)
    assert interactive or f"{algo}, dtype: bfloat16, impl: compiled, n: 16384" in " ".join(text.split())


def test_a_comparison_says_what_it_had_no_room_for():
    narrow, wide = (compared(Screen(width), dtype="float16") for width in (80, 100))
    assert narrow[1].split() == ["base", "new", "ratio", "verdict"]
    assert any(line.startswith("No room for 95% CI and ruled out") for line in narrow)
    assert "95% CI" in wide[1] and "ruled out" in wide[1] and "No room" not in " ".join(wide)


def test_figures_give_way_where_the_terminal_would_wrap_them():
    assert max(map(cell_len, compared(Screen(50), "x" * 45))) <= 50


def test_the_headings_of_many_axes_take_a_line_each():
    lines = as_text(run_lines(run(*(specialization(axes=c) for c in CONFIGS)), Screen(80, interactive=True)))
    assert lines[2:5] == ["copy, GROUP_SIZE_M: 7", "  BLOCK_SIZE_K", "  |   BLOCK_SIZE_M"]
    assert lines[10].startswith("  48  128  256  5  8  20.00 µs")


@pytest.mark.parametrize("width", [80, 100, 120])
def test_a_searchs_table_fits(fake_gpu, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    found = ab.tune(lambda **config: lambda: fake_gpu.work(config["num_warps"] * 1e-4), CONFIGS)
    lines = repr(found).splitlines()
    assert max(map(cell_len, lines)) <= width and all(axis in repr(found) for axis in TILES)
    assert re.match(r"  best  64 +32 +16 +3 +4 ", lines[-2]) and len(lines[-2]) == len(lines[-3])
