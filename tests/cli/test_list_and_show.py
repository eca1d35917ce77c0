from tests.support.records import specialization, write
from tests.support.running import Project

SUITE = """import adaptbench as ab
print("noise at import")

@ab.benchmark(axes={"n": [1, 2], "text": ["é\\n"]}, tags=["a"], options={"alpha": 1})
def copy(state, n, text): raise RuntimeError

@ab.benchmark
def other(state): raise RuntimeError
"""


def adaptbench(folder, command, *words, expect=0, **variables):
    project = Project(folder)
    project.env |= variables
    return project.run(*words, command=command, expect=expect)


def test_list_prints_only_names_one_a_line_and_needs_no_gpu(tmp_path):
    (tmp_path / "bench_a.py").write_text(SUITE, encoding="utf-8")
    done = adaptbench(tmp_path, "list", "bench_a.py")
    assert (done.returncode, done.stdout) == (0, "copy, n: 1, text: é\\n\ncopy, n: 2, text: é\\n\nother\n")

    selection = ["--tag", "a", "--axis", "n=4..16", "--shard", "2/2", "--alpha", "2"]
    done = adaptbench(tmp_path, "list", ".", *selection, PYTHONIOENCODING="ascii")
    assert done.stdout == "copy, n: 8, text: \\xe9\\n\n"
    assert not (tmp_path / "results.json").exists()


def test_list_refuses_bad_input_with_one_message(tmp_path):
    done = adaptbench(tmp_path, "list", "missing.py", expect=2)
    assert (done.returncode, done.stdout, done.stderr) == (
        2,
        "",
        "Error: missing.py: no such file or folder.\n",
    )


def test_show_prints_the_table_and_the_checklist(tmp_path):
    file = write(tmp_path / "run.json", specialization())
    file.write_text(file.read_text().replace('"test-host"', '"edited-host"'))
    done = adaptbench(tmp_path, "show", "run.json", "--checklist", PYTHONIOENCODING="ascii")
    assert done.returncode == 0
    for text in ("copy  20.00 us", "warning edited", "pass     Output checked"):
        assert text in done.stdout
    assert adaptbench(tmp_path, "show", "missing.json", expect=2).stdout == ""
