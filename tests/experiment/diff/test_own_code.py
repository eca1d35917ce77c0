"""Each side runs its own code, however the project is installed, or diff refuses."""

import py_compile
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import adaptbench as ab
from tests.support.repositories import BENCHMARK, ONE_PASS, benchmark_of
from tests.support.running import ROOT

FINDER = """
import sys
from importlib.util import spec_from_file_location

class Finder:
    def find_spec(name, path=None, target=None):
        return spec_from_file_location(name, FILES[name]) if name in FILES else None

FILES = {files!r}
sys.meta_path.insert({position}, Finder)
"""
needs_cc = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


@pytest.fixture
def src(empty):
    """A src/ layout whose working tree takes twice as long."""
    empty.write("src/mylib/__init__.py", "from mylib.core import SECS")
    empty.write("src/mylib/core.py", "SECS = 1e-3")
    empty.write("benchmarks/bench_it.py", BENCHMARK)
    empty.write(".gitignore", "build\n*.so\n.venv\n_version.py\ndata")
    empty.commit()
    empty.write("src/mylib/core.py", "SECS = 2e-3")
    return empty


def test_what_pythonpath_leads_to_and_the_users_sitecustomize(src):
    src.write("src/mylib/core.py", "SECS = 1e-3")
    for name in ("moved", "stale"):
        src.write(f"{name}.py", "SECS = 1e-3")
    src.write("fallback.py", "try:\n    from fast import SECS\nexcept ImportError:\n    SECS = 1e-3")
    src.write("hooked.py", "SECS = 1e-3")
    src.commit()
    src.write("src/mylib/core.py", "SECS = 2e-3")
    (src.folder / "moved.py").unlink()
    src.write("src/moved/__init__.py", "SECS = 2e-3")
    src.write("src/fast.py", "SECS = 0.5e-3")  # which the revision lacks, and must not take from here
    mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
    stale = py_compile.compile(src.folder / "stale.py", invalidation_mode=mode)
    src.write("stale.py", "SECS = 2e-3")
    # Only for this import, or every later one would leave such a file beside its source.
    hook = "patch('importlib._bootstrap_external.cache_from_source', lambda path: path + '.checked.pyc')"
    src.write("hooked.py", f"from unittest.mock import patch\nwith {hook}:\n    from inner import SECS")
    src.write("inner.py", "SECS = 2e-3")
    src.env.pop("PYTHONDONTWRITEBYTECODE", None)
    src.write("../outside/sitecustomize.py")
    src.add_to_path(src.folder / "src")
    src.add_to_path(src.outside)
    modules = benchmark_of("moved", "stale", "hooked", "fallback")
    src.write("bench_more.py", f"import sitecustomize\nlog(sitecustomize.__file__)\n{modules}")

    assert src.ratios("main", ".") == {
        "work": 2,
        "of_moved": 2,
        "of_stale": 2,
        "of_hooked": 2,
        "of_fallback": 0.5,
    }
    assert src.log() == [[str(src.outside / "sitecustomize.py")]] * 4
    assert set(src.folder.rglob("*.pyc")) <= {Path(stale)}


def test_each_kind_of_editable_install_in_an_environment_that_lies_in_the_repository(src):
    venv = src.folder / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    src.python, (site,) = str(venv / "bin" / "python"), venv.glob("lib/*/site-packages")
    (site / "ours.pth").write_text("\n".join(entry for entry in sys.path if entry.endswith("-packages")))
    kinds = ("first_hook", "last_hook", "links")
    for secs in (1e-3, 2e-3):
        for kind in kinds:
            src.write(f"code/{kind}/__init__.py", f"from {kind}.core import SECS")
            src.write(f"code/{kind}/core.py", f"SECS = {secs}")
        src.write("src/mylib/core.py", f"SECS = {secs}")
        if secs == 1e-3:
            src.commit()
    for kind, position in (("first_hook", 0), ("last_hook", 99)):
        files = {
            kind: f"{src.folder}/code/{kind}/__init__.py",
            f"{kind}.core": f"{src.folder}/code/{kind}/core.py",
        }
        (site / f"{kind}_finder.py").write_text(FINDER.format(files=files, position=position))
        (site / f"{kind}.pth").write_text(f"import {kind}_finder")
    (links := src.folder / "build" / "links").mkdir(parents=True)
    for name in ("__init__.py", "core.py"):
        (links / name).symlink_to(src.folder / "code" / "links" / name)
    (site / "paths.pth").write_text(f"{links.parent}\n{src.folder / 'src'}")
    src.write("benchmarks/bench_kinds.py", benchmark_of(*kinds))
    src.write(
        "benchmarks/bench_child.py",
        """
        import subprocess

        @host
        def child(state):
            code = "import mylib; print(mylib.SECS)"
            timed(state, float(subprocess.check_output([sys.executable, "-c", code])))
        """,
    )
    expected = ("child", "work", *(f"of_{kind}" for kind in kinds))
    assert src.ratios("main", "benchmarks") == dict.fromkeys(expected, 2)


def test_an_installed_copy_is_refused_and_the_cure_works(src):
    shutil.copytree(src.folder / "src" / "mylib", src.outside / "mylib")
    src.add_to_path(src.outside)
    error = src.run("main", "benchmarks", expect=2).stderr
    assert "import mylib from" in error and "pip install -e, or set PYTHONPATH=src" in error
    assert "[1/1]" not in error  # No figure is shown for what was refused.
    src.add_to_path("src")
    assert src.ratios("main", "benchmarks") == {"work": 2}


@needs_cc
def test_a_built_library_needs_build_or_share(repo):
    build = "cc -shared -fPIC k.c -o libk.so"
    repo.write(".gitignore", "*.so")
    repo.write("k.c", "int ms(void) { return 1; }")
    repo.write(
        "mylib.py", "from ctypes import CDLL\nSECS = (CDLL('libk.so').ms() + CDLL('./libk.so').ms()) / 1e3"
    )
    repo.commit()
    repo.write("k.c", "int ms(void) { return 3; }")
    subprocess.run(build, shell=True, cwd=repo.folder, check=True)
    repo.env["LD_LIBRARY_PATH"] = str(repo.folder)

    error = repo.run("main", "benchmarks", expect=2).stderr
    assert "libk.so, which git ignores" in error and "--build" in error and "--share libk.so" in error
    built = repo.compare("main", "benchmarks", "--build", build, *ONE_PASS)  # by its name, and by its path
    assert built["ratios"] == {"work": 3}
    shared = repo.compare("main", "benchmarks", "--share", "libk.so", *ONE_PASS)
    assert shared["ratios"] == {"work": 1} and shared["notes"] == [
        "Shared by both sides: libk.so.",
        *built["notes"],
    ]


def test_a_generated_version_and_shared_data(src):
    src.add_to_path("src")
    src.write("src/mylib/__init__.py", "from mylib import _version\nSECS = float(open('data/secs').read())")
    src.write("src/mylib/_version.py")
    src.write("data/secs", "1e-3")
    src.commit()
    assert "lend it with --share" in src.run("main", "benchmarks", expect=2).stderr
    assert src.ratios("main", "benchmarks", "--share", "data/") == {"work": 1}
    assert (src.folder / "data" / "secs").exists()


def test_in_adaptbenchs_own_repository_both_sides_use_the_supervisors_engine(repo):
    repo.write("adaptbench/__init__.py", "raise SystemExit('the engine of the revision')")
    repo.commit()
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(ROOT, "adaptbench"), repo.folder / "adaptbench", ignore=ignore, dirs_exist_ok=True)
    repo.write("mylib.py", "SECS = 2e-3")
    repo.add_to_path(repo.folder)
    found = repo.compare("main", "benchmarks", *ONE_PASS)
    assert found["ratios"] == {"work": 2} and "adaptbench itself is one version" in " ".join(found["notes"])


def test_what_only_the_working_tree_builds_and_an_edit_meanwhile_are_noted(repo):
    repo.write(".gitignore", "made.py")
    repo.write("make.sh")
    repo.commit()
    repo.write("make.sh", "echo 'SECS = 2e-3' > made.py")
    repo.write("mylib.py", "from made import SECS\nopen(__file__, 'a').write('\\n')")
    repo.write("benchmarks/bench_later.py", benchmark_of("mylib"))  # It meets the file once it is edited.
    saved = ("--base-out", repo.outside / "base.json", "--new-out", repo.outside / "new.json")
    found = repo.compare("main", "benchmarks", "--build", "sh make.sh", *saved, *ONE_PASS)
    assert found["ratios"] == {"work": 2, "of_mylib": 2}
    assert "Built in the working tree only: made.py." in found["notes"]
    assert "Edited while it was being measured: mylib.py." in found["notes"]
    assert ab.load(repo.outside / "base.json").warnings == []
    with pytest.warns(UserWarning, match="more than one version of mylib.py"):
        ab.load(repo.outside / "new.json")
