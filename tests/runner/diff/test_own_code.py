"""Each side runs its own code, however the project is installed, or diff refuses."""

import json
import py_compile
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import adaptbench as ab
from adaptbench.sources.revision.side import Side
from adaptbench.sources.revision.trees import Trees
from tests.support.repositories import BENCHMARK
from tests.support.running import ROOT

ONE_PASS = ("--time-limit-secs", "0.001")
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


@pytest.fixture
def site(src, monkeypatch):
    """The site-packages of an environment that lies in the repository, and that diff runs in."""
    venv = src.folder / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (folder,) = venv.glob("lib/*/site-packages")
    (folder / "ours.pth").write_text("\n".join(entry for entry in sys.path if entry.endswith("-packages")))
    monkeypatch.setattr(sys, "executable", str(venv / "bin" / "python"))
    return folder


def test_pythonpath_and_the_users_sitecustomize(src):
    src.add_to_path(src.folder / "src")
    src.write("../outside/sitecustomize.py", "import os\nos.environ['CUSTOM'] = str(os.getpid())")
    src.add_to_path(src.outside)
    src.write("bench_c.py", "import sitecustomize\nlog(sitecustomize.__file__)\n@host\ndef c(s): timed(s, 1)")
    assert src.ratios("main", ".") == {"c": 1, "work": 2}
    assert src.log() == [[str(src.outside / "sitecustomize.py")]] * 2


def test_a_pth_file_and_a_child_python(src, site):
    (site / "mylib.pth").write_text(str(src.folder / "src"))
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
    assert src.ratios("main", "benchmarks") == {"child": 2, "work": 2}


@pytest.mark.parametrize("position", [0, 99])
def test_a_finder_hook(src, site, position):
    files = {"mylib": "src/mylib/__init__.py", "mylib.core": "src/mylib/core.py"}
    files = {name: str(src.folder / file) for name, file in files.items()}
    (site / "finder.py").write_text(FINDER.format(files=files, position=position))
    (site / "mylib.pth").write_text("import finder")
    assert src.ratios("main", "benchmarks") == {"work": 2}


def test_a_tree_of_links(src, site):
    (links := src.folder / "build" / "mylib").mkdir(parents=True)
    for name in ("__init__.py", "core.py"):
        (links / name).symlink_to(src.folder / "src" / "mylib" / name)
    (site / "mylib.pth").write_text(str(links.parent))
    assert src.ratios("main", "benchmarks") == {"work": 2}


def test_a_project_that_has_moved_into_src(repo):
    (repo.folder / "mylib.py").unlink()
    repo.write("src/mylib/__init__.py", "SECS = 2e-3")
    repo.add_to_path(repo.folder / "src")
    assert repo.ratios("main", "benchmarks") == {"work": 2}


def test_a_module_that_the_revision_lacks_is_not_taken_from_the_working_tree(repo):
    repo.write("mylib.py", "try:\n    from fast import SECS\nexcept ImportError:\n    SECS = 1e-3")
    repo.commit()
    repo.write("src/fast.py", "SECS = 0.5e-3")
    repo.add_to_path(repo.folder / "src")
    assert repo.ratios("main", "benchmarks") == {"work": 0.5}


def test_an_installed_copy_is_refused_and_the_cure_works(src, site):
    shutil.copytree(src.folder / "src" / "mylib", site / "mylib")
    error = src.run("main", "benchmarks", expect=2).stderr
    assert "import mylib from" in error and "pip install -e, or set PYTHONPATH=src" in error
    src.add_to_path("src")
    assert src.ratios("main", "benchmarks") == {"work": 2}


def test_a_file_that_was_installed_from_the_repository_is_refused(src, site):
    src.add_to_path("src")
    (site / "built.py").touch()
    (info := site / "mylib-1.dist-info").mkdir()
    (info / "RECORD").write_text("built.py,,\n")
    (info / "direct_url.json").write_text(json.dumps({"url": src.folder.as_uri()}))
    src.write("src/mylib/__init__.py", "import built\nfrom mylib.core import SECS")
    assert "installed from this repository" in src.run("main", "benchmarks", expect=2).stderr
    assert src.ratios("main", "benchmarks", "--share", site / "built.py") == {"work": 2}


def test_a_fixed_path_into_the_working_tree_is_refused(repo):
    source = f"""
        from importlib.util import module_from_spec, spec_from_file_location

        @host
        def late(state):
            spec = spec_from_file_location("mylib", {str(repo.folder / "mylib.py")!r})
            sys.modules["mylib"] = module = module_from_spec(spec)
            spec.loader.exec_module(module)
            timed(state, module.SECS)
    """
    repo.write("bench_late.py", source)
    error = repo.run("main", "bench_late.py", expect=2).stderr
    assert "The revision's side loaded mylib.py from the working tree" in error


@needs_cc
@pytest.mark.parametrize("library", ["'./libk.so'", "'libk.so'"], ids=["by path", "by LD_LIBRARY_PATH"])
def test_a_built_library_needs_build_or_share(repo, library):
    build = "cc -shared -fPIC k.c -o libk.so"
    repo.write(".gitignore", "*.so")
    repo.write("k.c", "int ms(void) { return 1; }")
    repo.write("mylib.py", f"import ctypes\nSECS = ctypes.CDLL({library}).ms() / 1e3")
    repo.commit()
    repo.write("k.c", "int ms(void) { return 3; }")
    subprocess.run(build, shell=True, cwd=repo.folder, check=True)
    repo.env["LD_LIBRARY_PATH"] = str(repo.folder)

    error = repo.run("main", "benchmarks", expect=2).stderr
    assert "libk.so, which git ignores" in error and "--build" in error and "--share libk.so" in error
    built = repo.compare("main", "benchmarks", "--build", build, *ONE_PASS)
    assert built["ratios"] == {"work": 3} and "same code" not in str(built["notes"])
    shared = repo.compare("main", "benchmarks", "--share", "libk.so", *ONE_PASS)
    assert shared["ratios"] == {"work": 1} and "Both sides ran the same code" in shared["notes"][0]


def test_a_silent_fallback_for_a_missing_build_is_refused(src):
    src.add_to_path("src")
    src.write(
        "src/mylib/core.py", "try:\n    from mylib.build.k import SECS\nexcept ImportError:\n    SECS = 1"
    )
    src.commit()
    src.write("src/mylib/build/k.py", "SECS = 1e-3")
    assert "src/mylib/build/k.py, which git ignores" in src.run("main", "benchmarks", expect=2).stderr


def test_a_generated_version_and_shared_data(src):
    src.add_to_path("src")
    src.write("src/mylib/__init__.py", "from mylib import _version\nSECS = float(open('data/secs').read())")
    src.write("src/mylib/_version.py")
    src.write("data/secs", "1e-3")
    src.commit()
    assert "lend it with --share" in src.run("main", "benchmarks", expect=2).stderr
    assert src.ratios("main", "benchmarks", "--share", "data/") == {"work": 1}
    assert (src.folder / "data" / "secs").exists()


def test_it_says_when_both_sides_ran_the_same_code(repo):
    assert "does not differ from the revision" in repo.compare("main", "benchmarks", *ONE_PASS)["notes"][0]
    repo.write("README.md")
    note = repo.compare("main", "benchmarks", *ONE_PASS)["notes"][0]
    assert "Both sides ran the same code" in note and "README.md" in note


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
    found = repo.compare("main", "benchmarks", "--build", "sh make.sh", *ONE_PASS)
    assert found["ratios"] == {"work": 2} and "Built in the working tree only: made.py." in found["notes"]
    assert "Edited while it was being measured: mylib.py." in found["notes"]


def test_a_side_that_was_edited_meanwhile_is_saved_as_mixed(repo):
    repo.write(
        "mylib.py", "import os\nSECS = 1e-3\nif os.path.exists('edit'): open(__file__, 'a').write('\\n')"
    )
    repo.commit()
    repo.write("edit")
    found = repo.compare("main", "benchmarks", "--base-out", "base.json", "--new-out", "new.json")
    assert not any("same code" in note for note in found["notes"])
    assert ab.load(repo.folder / "base.json").warnings == []
    with pytest.warns(UserWarning, match="more than one version of mylib.py"):
        ab.load(repo.folder / "new.json")


def test_stale_bytecode_in_the_working_tree_is_not_run(repo):
    py_compile.compile(
        repo.folder / "mylib.py", invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH
    )
    repo.write("mylib.py", "SECS = 2e-3")
    assert repo.ratios("main", "benchmarks") == {"work": 2}


def test_an_import_hook_may_rename_bytecode(repo):
    repo.env.pop("PYTHONDONTWRITEBYTECODE", None)
    # Only for this import, or every later one would leave such a file beside its source.
    hook = "patch('importlib._bootstrap_external.cache_from_source', lambda path: path + '.checked.pyc')"
    repo.write("mylib.py", f"from unittest.mock import patch\nwith {hook}:\n    from inner import SECS")
    repo.write("inner.py", "SECS = 2e-3")
    assert repo.ratios("main", "benchmarks") == {"work": 2}
    assert not list(repo.folder.rglob("*.pyc"))


def test_a_build_does_not_read_the_working_tree_for_the_revision(repo):
    repo.write(".gitignore", "mylib.py")
    repo.git("mv", "mylib.py", "source.txt")
    repo.commit()
    repo.write("source.txt", "SECS = 2e-3")
    source = repo.folder / "source.txt"
    error = repo.run("main", "benchmarks", "--build", f"cp '{source}' mylib.py", expect=2).stderr
    assert f"--build names {source}, so" in error
    repo.env["FLAGS"] = f"-O2 -I{source}"
    assert repo.ratios("main", "benchmarks", "--build", 'cp "${FLAGS#-O2 -I}" mylib.py') == {"work": 2}
    repo.write("deps/made.txt", "SECS = 1")
    build = f"cp '{repo.folder}/deps/made.txt' mylib.py"
    alike = repo.compare("main", "benchmarks", "--build", build, "--share", "deps", *ONE_PASS)
    assert "Both sides ran the same code" in alike["notes"][0]


@pytest.mark.parametrize("text", ["{}", "/usr/lib:{}:x", "-O2 -I{} -g", "-Wl,-rpath,{}", "--from='{}'"])
def test_paths_are_moved_wherever_they_stand_in_a_value(repo, monkeypatch, text):
    monkeypatch.chdir(repo.folder)
    trees = Trees(repo.folder, repo.git("rev-parse", "HEAD"), repo.temporary)
    moved = Side("the base", trees.base, trees).moved
    assert moved(text.format(repo.folder / "benchmarks")) == text.format(trees.base / "benchmarks")
    for other in (f"{repo.folder}2", f"/mnt{repo.folder}", repo.folder / "ignored"):
        assert moved(text.format(other)) == text.format(other)


def test_a_copy_of_a_namespace_package_is_refused(empty):
    empty.write("src/acme/mylib/__init__.py", "SECS = 1e-3")
    empty.write("bench_it.py", BENCHMARK.replace("import mylib", "from acme import mylib"))
    empty.commit()
    shutil.copytree(empty.folder / "src" / "acme", empty.outside / "acme")
    empty.add_to_path(empty.outside)
    error = empty.run("main", ".", expect=2).stderr
    assert "import acme.mylib from" in error and "PYTHONPATH=src" in error


def test_another_checkout_is_refused_whatever_its_layout(repo):
    repo.write("code/py/core.py", "SECS = 1e-3")
    repo.write("mylib.py", "from core import SECS")
    repo.commit()
    repo.git("worktree", "add", "../linked")
    repo.write("code/py/core.py", "SECS = 2e-3")
    repo.add_to_path(repo.folder.parent / "linked" / "code" / "py")
    assert "core.py from another checkout" in repo.run("main", "benchmarks", expect=2).stderr
