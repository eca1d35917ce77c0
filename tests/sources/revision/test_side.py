import re

import pytest

from adaptbench.errors import UsageError
from adaptbench.sources.revision.side import Side
from adaptbench.sources.revision.trees import Trees


def base_of(repo):
    trees = Trees(repo.folder, repo.git("rev-parse", "HEAD"), repo.temporary)
    return Side("the base", trees.base, trees)


def test_paths_are_moved_wherever_they_stand_in_a_value(repo):
    base = base_of(repo)
    for text in ("{}", "/usr/lib:{}:x", "-O2 -I{} -g", "-Wl,-rpath,{}", "--from='{}'"):
        assert base.moved(text.format(repo.folder / "benchmarks")) == text.format(base.tree / "benchmarks")
        for other in (f"{repo.folder}2", f"/mnt{repo.folder}", repo.folder / "ignored"):
            assert base.moved(text.format(other)) == text.format(other)


def test_a_build_does_not_read_the_working_tree_for_the_revision(repo, monkeypatch):
    repo.write("mylib.py", "SECS = 2e-3")
    repo.write("deps/made.txt", "lent")
    base, source = base_of(repo), repo.folder / "mylib.py"
    with pytest.raises(UsageError, match=re.escape(f"--build names {source}, so")):
        base.build(f"cp '{source}' made", [], print)
    (base.tree / "make.sh").write_text(f"# as in {repo.folder}\ncp '{source}' made")
    with pytest.raises(UsageError, match=re.escape(f"make.sh names {source}, so")):
        base.build("sh make.sh", [], print)
    monkeypatch.setenv("FLAGS", f"-O2 -I{source}")
    base.build('cp "${FLAGS#-O2 -I}" made', [], print)
    assert (base.tree / "made").read_text() == "SECS = 1e-3"
    base.build(f"cp '{repo.folder}/deps/made.txt' made", [repo.folder / "deps"], print)
    assert (base.tree / "made").read_text() == "lent"
