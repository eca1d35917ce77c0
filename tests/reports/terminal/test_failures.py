"""What went wrong: in brief after a run, and in full from `show`."""

import json
import re

import pytest

from adaptbench.analysis.comparison import compare_runs
from adaptbench.record.causes import gist, place, users_traceback
from adaptbench.reports.comparison import terminal
from adaptbench.reports.terminal.screen import Screen, as_text
from adaptbench.reports.terminal.table import run_lines
from tests.support.records import failure, run, specialization
from tests.support.running import Project

BENCHMARKS = """
import json, numpy as np
from helper import tile

@host(axes={"n": [100, 2000]})
def wrong(state, n):
    x = np.arange(1.0, n)
    state.run(lambda: x * 3, reference=lambda: x * 2)

def check():
    return missing

@host()
def unchecked(state):
    state.run(nothing, check=check)

@host(axes={"block": [16, 32]})
def raises(state, block):
    tile(block)

@host()
def library(state):
    json.loads("{")
"""


def stack(error, *frames):
    lines = [f'  File "{file}", line {line}, in f\n    call()' for file, line in frames]
    return "\n".join(["Traceback (most recent call last):", *lines, error])


def brief(*entries, **others):
    return as_text(run_lines(run(*entries, **others), Screen(), file="my run.json", brief=True))


def test_a_run_tells_each_cause_once_at_the_users_line_and_show_gives_the_rest(tmp_path):
    project = Project(tmp_path)
    project.write(BENCHMARKS)
    (tmp_path / "helper.py").write_text("def tile(block):\n    return {}[block]\n")
    source = (tmp_path / "bench_it.py").read_text()

    def at(text):
        return f"  bench_it.py:{source[: source.index(text)].count(chr(10)) + 1}: "

    said = project.run("bench_it.py", "--json-out", "out.json", expect=1).stdout
    assert f"failed: wrong, n: 100\nfailed: wrong, n: 2000\n{at('x * 3')}The check failed" in said
    assert f"{at('missing')}The check failed after the first launch: NameError" in said
    assert "failed: raises, block: 32\n  helper.py:2: KeyError: 16\n" in said
    assert f"{at('json.loads')}json.decoder.JSONDecodeError" in said
    assert not re.search("Traceback|WrongAnswer|KeyError: 32|1,999", said)
    assert "adaptbench show out.json gives each failure in full." in said

    shown = project.run("out.json", command="show").stdout
    assert all(text in shown for text in ("KeyError: 32", "1,999 of 1,999", "return missing", "decoder.py"))
    assert "WrongAnswer" not in shown and "in full" not in shown
    assert "WrongAnswer" in project.record("out.json")["failures"][0]["traceback"]

    unsaved = project.run("bench_it.py", "--json-out", "-", expect=1)
    assert "return {}[block]" in unsaved.stderr and "adaptbench show" not in unsaved.stderr
    assert len(json.loads(unsaved.stdout)["failures"]) == 6


def test_a_long_sweep_that_fails_is_counted():
    lines = brief(failures=[failure(error=f"At [{n}, 3]: {n - 9.5:,}", axes={"n": n}) for n in range(25)])
    assert sum(line.startswith("failed: ") for line in lines) == 10
    assert lines[11:14] == [
        "… and 15 more",
        "  At [0, 3]: -9.5",
        "  That is the first's; the others differ in their numbers.",
    ]
    assert "adaptbench show 'my run.json' gives each failure in full." in lines


def test_other_numbers_from_another_line_are_another_cause_but_the_same_words_are_not():
    errors = {"a": "KeyError: 1", "b": "KeyError: 2", "c": "KeyError: 1"}
    lines = brief(failures=[failure(n, e, traceback=stack(e, (f"{n}.py", 7))) for n, e in errors.items()])
    assert lines[1:7] == [
        "failed: a",
        "failed: c",
        "  a.py:7; c.py:7: KeyError: 1",
        "",
        "failed: b",
        "  b.py:7: KeyError: 2",
    ]


def test_warnings_that_differ_in_their_numbers_are_told_once():
    rows = [specialization(f"k{n}", warnings=[{"code": "drift", "message": f"By {n}%."}]) for n in (3, 4)]
    text = "\n".join(brief(*rows))
    assert "warning drift: k3\nwarning drift: k4\n  By 3%." in text and "By 4%" not in text
    assert "gives each message in full" in text


def test_show_is_not_offered_where_it_would_add_nothing():
    assert "show" not in " ".join(brief(specialization(), failures=[failure()]))


def test_a_comparison_tells_new_failures_in_brief():
    error = "RuntimeError: it broke\nat length"
    new = run(failures=[failure(name, error, traceback=stack(error, ("b.py", 3))) for name in "xy"])
    lines = as_text(terminal.lines(compare_runs(run(specialization("x")), new), Screen()))
    assert lines[:4] == ["Newly failed", "failed: x", "failed: y", "  b.py:3: RuntimeError: it broke"]
    assert "adaptbench show" in lines[4]


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        ("No build:\nnvcc -c\nk.cu(7): error: no x\n1 error found", "No build: k.cu(7): error: no x"),
        ("CompilationError: at 2:4:\ndef f():\n    x\n    ^\nNo x", "CompilationError: at 2:4: No x"),
        ("AssertionError: \nNot equal\n\n DESIRED: [2]", "AssertionError: Not equal"),
        ("CUDA error: an illegal access\nCompile with a flag.", "CUDA error: an illegal access"),
        ("\x1b" + "x" * 999, "\\x1b" + "x" * 399 + "…"),
        ("", ""),
    ],
)
def test_the_gist_is_the_line_that_says_what_is_wrong(error, expected):
    assert gist(error) == expected


@pytest.mark.parametrize(
    "inner",
    ["/v/site-packages/a.py", "/usr/lib/python3.12/a.py", "<string>", "a/b.pyx", "/torchinductor_x/a.py"],
)
def test_the_place_is_in_a_library_only_if_there_is_no_other(inner):
    assert place("E", stack("E", ("outer.py", 1), ("mine.py", 2), (inner, 3))) == "mine.py:2"
    assert place("E", stack("E", (inner, 3))) == f"{inner}:3"


def test_a_users_error_that_ours_has_caused_keeps_its_traceback():
    link = "\n\nThe above exception was the direct cause of the following exception:\n\n"
    whole = stack("adaptbench.errors.UsageError: No.", ("a.py", 1)) + link + stack("OSError: x", ("a.py", 2))
    assert users_traceback("OSError: x", whole) == whole and place("OSError: x", whole) == "a.py:2"
