"""A file that git ignores goes to the workers only if the benchmarks lead to it."""

import io
import subprocess
import zipfile
from pathlib import Path

import pytest

from adaptbench.experiment.cluster.bundle import pack
from adaptbench.sources.request import Request

TRACKED = {
    "settings.py": "from secrets_local import KEY",  # which no benchmark imports
    "pkg/__init__.py": "from . import _version",
    "suite/kernel.cu": '#include "gen/config.h"',
}
NEEDED = {
    "suite/helper.py": "def f():\n    import late",
    "late.py": "from pkg.deep import ops",
    "pkg/_version.py": "",
    "pkg/deep/ops.cpython-311-x86_64-linux-gnu.so": "\0libdependency.so\0",
    "pkg/deep/libdependency.so": "",
    "suite/libkernel_sm90.so": "",
    "suite/gen/config.h": "",
    "suite/extra.cu": "",
}
PRIVATE = [
    "secrets_local.py",
    "suite/keys.h",
    "suite/old.so",
    "pkg/secrets.py",
    "suite/.env",
    "suite/deploy/secrets.py",
    "suite/deploy/helper.py",
]
BENCHMARK = """
import secrets, helper  # The keys are in secrets_local.py
files = "kernel.cu", f"lib{name}_sm90.so", "Put the keys in secrets_local.py"
"""


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    subprocess.run(["git", "init", "-q"], check=True)
    files = TRACKED | NEEDED | dict.fromkeys(PRIVATE, "KEY = 'hunter2'") | {"suite/bench_a.py": BENCHMARK}
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    Path(".gitignore").write_text("\n".join([*NEEDED, *PRIVATE, "bench_a.py"]))


def sent(**flags):
    request = Request([Path("suite")], {}, {"nvcc_flags": ("-O3 suite/extra.cu",), **flags}, {}, [])
    with zipfile.ZipFile(io.BytesIO(pack(request).archive)) as archive:
        return {
            str(Path("/", n).relative_to(Path.cwd())): archive.read(n).decode() for n in archive.namelist()
        }


@pytest.mark.parametrize("flags", [{}, {"include_dir": (".",)}])
def test_only_what_is_needed_is_sent(flags):
    assert sent(**flags).keys() == {*TRACKED, *NEEDED, "suite/bench_a.py"}


def test_a_file_that_is_named_is_sent():
    assert "hunter2" in sent(cluster_files=("secrets_local.py",))["secrets_local.py"]


def test_a_computed_import_fails_with_the_cure():
    Path("suite/bench_a.py").write_text("import importlib\nimportlib.import_module('late')\n__import__(name)")
    files = sent()
    assert files["late.py"] == NEEDED["late.py"] and "hunter2" not in "".join(files.values())
    with pytest.raises(ImportError, match=r"Add --cluster-files secrets_local\.py"):
        exec(files["secrets_local.py"])


def test_without_git_only_what_the_benchmarks_lead_to_is_sent(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert sent().keys() == {*TRACKED, *NEEDED, "suite/bench_a.py"} - {"settings.py"}
