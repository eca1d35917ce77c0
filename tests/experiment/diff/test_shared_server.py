"""Both sides fork from one import of the frameworks, unless that would give one the other's code."""

import pytest

from tests.support.repositories import BENCHMARK, ONE_PASS

# A stand-in for Triton, imported first so that a fork server takes it.
FRAMEWORK = """
import os
SECS = {}
with open(os.environ["LOG"], "a") as file:
    print("import", os.environ.get("FLAVOUR", "").count(".base"), file=file)
"""


def use_triton(repo):
    repo.write("benchmarks/bench_it.py", BENCHMARK.replace("mylib", "triton"))
    file = repo.folder / "benchmarks/bench_it.py"
    file.write_text("import triton\n" + file.read_text())


@pytest.mark.parametrize(("flavour", "imports"), [("", ["0"]), ("benchmarks", ["0", "1"])])
def test_one_import_serves_both_sides_unless_their_variables_differ(repo, flavour, imports):
    use_triton(repo)
    (repo.outside / "triton.py").write_text(FRAMEWORK.format(1e-3))
    repo.add_to_path(repo.outside)
    repo.env["FLAVOUR"] = flavour and str(repo.folder / flavour)
    repo.commit()
    repo.write("README.md", "so that there is a rehearsal")
    repo.run("main", "benchmarks", *ONE_PASS)
    assert sorted(side for _, side in repo.log()) == imports


@pytest.mark.parametrize("now_in", ["folder", "outside"])
def test_a_framework_in_the_revision_is_the_revisions_own(repo, now_in):
    use_triton(repo)
    repo.write("src/triton.py", FRAMEWORK.format(1e-3))
    repo.commit()
    (repo.folder / "src/triton.py").unlink()
    for folder in (repo.outside, repo.folder):
        (folder / "src").mkdir(exist_ok=True)
        repo.add_to_path(folder / "src")
    (getattr(repo, now_in) / "src/triton.py").write_text(FRAMEWORK.format(2e-3))
    assert repo.ratios("main", "benchmarks") == {"work": 2}
    assert not list(repo.folder.rglob("*.pyc"))
