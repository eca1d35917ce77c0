"""The cache, and nvcc's life. Where the test needs no real library, a script stands in for nvcc."""

import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest

import adaptbench as ab
from adaptbench import cuda, disk_cache
from adaptbench.backends.cuda.compile import cache
from adaptbench.cpp import gpus
from adaptbench.cpp import nvcc as toolkit
from adaptbench.cpp.building import build_all
from adaptbench.sources.inventory import take_inventory
from adaptbench.sources.request import Request
from adaptbench.suite.discovery import files_in
from adaptbench.workers import limits, process
from adaptbench.workers.forked import ForkedWorker
from tests.support.running import Project, is_alive, until

# Its "library" is the source and the headers that this names, one a line. It waits while `hold` exists.
FAKE_NVCC = """#!/bin/bash
case $1 in --version) echo V13.0.1; exit;; --list-gpu-code) echo sm_80 sm_90; exit;; esac
source=$2; here=${source%/*}
while (($#)); do case $1 in -MF) rules=$2;; -o) out=$2;; esac; shift; done
cat "$source" $(<"$source") >"$out"
sleep 600 & echo $! >>"$here/log"
while [[ -e $here/hold ]]; do sleep 0.02; done
kill $!
{ echo "$out : $source \\\\"; cat "$source"; } >"$rules"
"""


@pytest.fixture
def source(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/nvcc").write_text(FAKE_NVCC)
    (tmp_path / "bin/nvcc").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("ADAPTBENCH_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(gpus, "_ask_the_driver", lambda: b"")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "far").mkdir()
    (tmp_path / "far/header.h").write_text("1")
    (tmp_path / "bench_it.cu").write_text(f"{tmp_path}/far/header.h\n")
    return tmp_path / "bench_it.cu"


def started():
    """The child that each run of the script has started."""
    return list(map(int, Path("log").read_text().split())) if Path("log").exists() else []


def let_the_files_clock_step():
    """It lags the real one, and by more on a virtual CPU that is held up."""
    now, probe = time.time_ns(), Path("probe")
    until(lambda: probe.touch() or probe.stat().st_ctime_ns > now)


def library(source, *flags):
    return build_all([source], flags)[0].library.read_text()


def test_a_header_counts_by_its_contents_and_not_by_its_time(source, monkeypatch):
    monkeypatch.setattr(cache, "_SETTLED_NS", 0)
    header = Path("far/header.h")
    library(source)
    header.touch()
    assert library(source).endswith("1") and len(started()) == 1

    before = header.stat()
    let_the_files_clock_step()
    header.write_text("2")
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert library(source).endswith("2")


def test_an_unchanged_file_is_not_read_again(source, monkeypatch):
    monkeypatch.setattr(cache, "_SETTLED_NS", 0)
    library(source)
    monkeypatch.setattr(cache.hashlib, "file_digest", None)

    assert library(source).endswith("1") and len(started()) == 1


@pytest.mark.parametrize(
    "change",
    [
        lambda patch, built: ["-DMORE"],
        lambda patch, built: patch.setenv("NVCC_APPEND_FLAGS", "-G"),
        lambda patch, built: patch.setattr(gpus, "_ask_the_driver", lambda: b"80"),
        lambda patch, built: Path("bin/nvcc").write_text(FAKE_NVCC.replace("13.0.1", "13.0.2")) and None,
        lambda patch, built: Path("header.h").touch(),
        lambda patch, built: built.library.unlink(),
        lambda patch, built: built.library.write_bytes(b"") or None,
    ],
    ids=["flags", "variable", "card", "compiler", "a nearer namesake", "deleted", "damaged"],
)
def test_whatever_else_could_change_the_library_builds_it_again(source, monkeypatch, change):
    flags = change(monkeypatch, build_all([source], [])[0]) or []

    assert library(source, *flags).endswith("1") and len(started()) == 2


@pytest.mark.parametrize(
    ("answer", "given", "targets"),
    [
        (b"", [], ["arch=compute_90a,code=sm_90a"]),
        (b"90\n86\n80\n", [], ["arch=compute_80,code=sm_80", "arch=compute_80,code=compute_80", "sm_90a"]),
        (b"90", ["-arch=sm_80"], []),
    ],
)
def test_it_builds_for_each_kind_of_card_unless_told_otherwise(source, monkeypatch, answer, given, targets):
    monkeypatch.setattr(gpus, "_ask_the_driver", lambda: answer)

    found = [flag for flag in build_all([source], given)[0].flags if flag.startswith("-gencode")]

    assert len(found) == len(targets) and all(map(str.endswith, found, targets))


def test_of_several_that_want_a_file_one_builds_it_and_an_edit_meanwhile_is_not_lost(source):
    Path("hold").touch()
    with ThreadPoolExecutor() as threads:
        first = threads.submit(build_all, [source], [])
        until(started)
        let_the_files_clock_step()
        Path("far/header.h").write_text("2")
        others = [threads.submit(library, source) for _ in range(3)]
        Path("hold").unlink()
        first.result()

    assert [other.result()[-1] for other in others] == ["2"] * 3 and len(started()) == 2


@pytest.mark.parametrize(("words", "number"), [((), signal.SIGINT), (("--in-process",), signal.SIGKILL)])
def test_a_killed_run_leaves_no_compiler_and_nothing_half_built(source, words, number):
    Path("hold").touch()
    with Project(source.parent).start(source, *words) as run:
        until(started)
        run.send_signal(number)
        assert "Building bench_it.cu with nvcc 13.0.1" in run.communicate(timeout=60)[1]

    until(lambda: not is_alive(started()[0]))
    Path("hold").unlink()
    built = build_all([source], [])[0]
    assert len(started()) == 2
    assert {path.name for path in built.library.parent.iterdir()} == {"lock", "source", built.library.name}


def test_a_workers_time_limit_does_not_count_a_build(source, monkeypatch):
    monkeypatch.setattr(limits, "_LEAST_IMPORT_SECS", 0)
    Path("hold").touch()
    client = ForkedWorker(lambda text: None)
    clock = SimpleNamespace(secs=0.0, monotonic=lambda: clock.secs)
    monkeypatch.setattr(process, "time", clock)

    def take_six_secs():
        """Only the build takes time, however long the worker's start may be."""
        until(started)
        for _ in range(60):
            time.sleep(0.1)
            clock.secs += 0.1
        Path("hold").unlink()

    with ThreadPoolExecutor() as threads, closing(client):
        threads.submit(take_six_secs)
        with pytest.raises(ab.UsageError, match=r"Cannot load .*bench_it\.cu"):  # It is no real library.
            take_inventory(client, Request([source], {}, {"timeout_secs": 5.0}, {}, []))


def test_libraries_go_with_their_sources_and_an_unwritable_cache_only_costs_time(source, monkeypatch):
    other = Path(shutil.copy(source, source.with_name("other.cu")))
    orphan = build_all([other], [])[0].library
    other.unlink()
    library(source)
    assert not orphan.parent.exists()

    monkeypatch.setattr(disk_cache, "folder", lambda: source)
    assert library(source).endswith("1")


def test_nvcc_is_looked_for_on_the_path_then_in_cuda_home_then_in_the_wheels(source, monkeypatch):
    places = [Path(home, "bin/nvcc").absolute() for home in (".", "home", "site/nvidia/cu13")]
    for place in places[1:]:
        place.parent.mkdir(parents=True)
        shutil.copy(places[0], place)
    monkeypatch.setenv("PATH", str(places[0].parent))
    monkeypatch.setenv("CUDA_HOME", "home")
    monkeypatch.delenv("CUDA_PATH", raising=False)
    monkeypatch.setattr(sys, "path", ["site"])
    monkeypatch.setattr(toolkit, "USUAL_TOOLKIT", Path("nowhere"))

    for place in places:
        assert toolkit.find().path == place
        place.unlink()
    with pytest.raises(ab.UsageError, match='pip install "cuda-toolkit'):
        toolkit.find()


@pytest.mark.parametrize("name", ['a"b', "a$b", "a`b", "a,b"])
def test_a_path_that_nvcc_would_misread_is_refused(source, monkeypatch, name):
    Path(name).mkdir()
    moved = Path(shutil.copy(source, name)).absolute()
    refused = pytest.raises(cuda.CompileError, match=f"nvcc cannot work with the '[{name[1]}]' in ")

    with nullcontext() if "," in name else refused:
        library(moved)
    with refused:
        library(source, f"-I{name}")
    monkeypatch.setenv("ADAPTBENCH_CACHE_DIR", name)
    with refused:
        library(source)


def test_a_folder_yields_only_the_cu_files_that_use_the_header(tmp_path):
    texts = {
        "bench_a.cu": "#include <adaptbench.hpp>",
        "bench_b.cu": '#include "common.h"',
        "bench_b.py": "",
        "bench_kernels.cu": '#include "bench_kernels.cu"\n__global__ void k() {}',
        "common.h": "#include <adaptbench.hpp>",
        "other.cu": "#include <adaptbench.hpp>",
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)

    assert [file.name for file in files_in(tmp_path)] == ["bench_a.cu", "bench_b.cu", "bench_b.py"]


def test_a_compile_error_is_shown_at_the_users_line(project):
    Path("bench_bad.cu").write_text("#include <adaptbench.hpp>\n\nint x = nonesuch;\n")
    Path("lacks.cu").write_text("#include <nonesuch.h>\n")

    assert 'bench_bad.cu(3): error: identifier "nonesuch"' in project.run(".", expect=2).stderr
    with pytest.raises(cuda.CompileError, match=r"(?s)lacks\.cu:1:.*nonesuch\.h.*Name its folder"):
        cuda.build("lacks.cu")


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("int x;", "lib.so has no benchmarks. Include <adaptbench.hpp>"),
        (
            'extern "C" int adaptbench_abi_version() { return 0; }',
            "was built with version 0 of adaptbench.hpp",
        ),
        ("void missing(); void (*f)() = missing;", "Cannot load lib.so: undefined symbol"),
        (
            '#include <adaptbench.hpp>\nvoid f(adaptbench::State&) {}\nADAPTBENCH(f).setting("hott", true);',
            "<stdin>:3: Benchmark f: Unknown setting 'hott'. Did you mean hot?",
        ),
        (
            '#include <adaptbench.hpp>\nvoid f(adaptbench::State&) {}\nADAPTBENCH(f).cases({"m"}, {{1, 2}});',
            "Benchmark f: cases takes distinct keys and one value for each, but the keys are ['m'] and a",
        ),
    ],
    ids=["no header", "version", "symbol", "declaration", "cases"],
)
def test_a_library_that_cannot_serve_is_refused(project, code, message):
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-DADAPTBENCH_NO_CUDA", f"-I{toolkit.INCLUDE_DIR}"]
    subprocess.run(
        ["g++", *flags, "-shared", "-fPIC", "-xc++", "-", "-olib.so"], input=code.encode(), check=True
    )

    assert message in project.run("lib.so", expect=2).stderr
